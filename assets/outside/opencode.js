// Added by `watchdeck outside on`, and removed by `watchdeck outside off`.
// It shows opencode's sessions on the deck, and passes the deck's answers on. With no hub it does nothing.
import net from "node:net";

const SOCKET = "{socket}";
const RETRY_MS = 2000;
const MAX_UNSENT_BYTES = 64 << 20;
const RELAYED = /^(message\.(updated|part\.(updated|delta))|session\.(updated|status|error|compacted)|(permission|question)\.\w+)$/;

export const Watchdeck = async ({ client }) => {
  if (process.env.WATCHDECK_SESSION) return {};
  const sessions = new Map();
  // The last status of each session that has worked here, and the requests that are open.
  const statuses = new Map();
  const waiting = new Map();
  let socket, told, disposed;
  let queue = Promise.resolve();
  const inOrder = (work) => (queue = queue.then(work).catch(() => {}));

  const send = (message) => {
    if (socket?.writableLength > MAX_UNSENT_BYTES) socket.destroy();
    else socket?.write(JSON.stringify(message) + "\n");
  };
  const about = async (id) => {
    if (!sessions.has(id)) sessions.set(id, (await client.session.get({ path: { id } })).data);
    return sessions.get(id);
  };
  const relay = async (event) => {
    const own = await about(event.properties.sessionID);
    let root = own;
    while (root.parentID) root = await about(root.parentID);
    if (!told.has(root.id)) {
      if (!statuses.has(root.id)) return;
      const { data: messages } = await client.session.messages({ path: { id: root.id } });
      told.add(root.id);
      send({ root: root.id, session: root, messages });
    }
    send({ root: root.id, by: own === root ? null : own.title, event });
  };
  const rests = (id) => (statuses.get(id)?.properties.status.type ?? "idle") === "idle";
  // When one session starts a turn, the terminal has moved on from those that rest.
  const moveTo = async (id) => {
    if ((await about(id)).parentID) return;
    for (const root of [...statuses.keys()].filter((other) => other !== id && rests(other))) {
      statuses.delete(root);
      if (told?.delete(root)) send({ root, left: true });
    }
  };

  const verbs = {
    answer: ({ session, request, response }) =>
      client.postSessionIdPermissionsPermissionId({ path: { id: session, permissionID: request }, body: { response } }),
    interrupt: ({ root }) => client.session.abort({ path: { id: root } }),
    prompt: ({ root, text, agent, model }) =>
      client.session.promptAsync({ path: { id: root }, body: { agent, model, parts: [{ type: "text", text }] } }),
  };
  const obey = async (order) => {
    const { error } = await verbs[order.verb](order).catch((error) => ({ error: String(error) }));
    if (error) send({ root: order.root, failed: order.verb, error });
  };

  const connect = () => {
    let rest = "";
    const attempt = net.connect(SOCKET).setEncoding("utf8").unref();
    attempt.on("connect", () =>
      inOrder(async () => {
        [socket, told] = [attempt, new Set()];
        send({ from: "opencode", pid: process.pid });
        for (const event of [...statuses.values(), ...waiting.values()]) await relay(event);
      }),
    );
    attempt.on("data", (data) => {
      const lines = (rest + data).split("\n");
      rest = lines.pop();
      for (const line of lines) Promise.resolve(line).then(JSON.parse).then(obey).catch(() => {});
    });
    attempt.on("error", () => {});
    attempt.on("close", () => {
      socket = undefined;
      if (!disposed) setTimeout(connect, RETRY_MS).unref();
    });
  };
  connect();

  return {
    event: async ({ event }) => {
      const { type, properties } = event;
      if (type === "server.instance.disposed") (disposed = true), socket?.destroy();
      if (!RELAYED.test(type)) return;
      const isAtWork = type === "session.status" && properties.status.type !== "idle";
      if (isAtWork) inOrder(() => rests(properties.sessionID) && moveTo(properties.sessionID));
      inOrder(() => {
        if (type === "session.updated") sessions.set(properties.info.id, properties.info);
        if (type === "session.status") statuses.set(properties.sessionID, event);
        if (type.endsWith(".asked")) waiting.set(properties.id, event);
        else if (properties.requestID) waiting.delete(properties.requestID);
        if (type === "session.status" && properties.status.type === "idle") {
          for (const [id, asked] of waiting) if (asked.properties.sessionID === properties.sessionID) waiting.delete(id);
        }
        return socket && relay(event);
      });
    },
  };
};
