// typescript_client.mjs WATCHDECK CALLS: makes the calls with the official client, which checks each
// result against its tool's outputSchema, and prints the tools and the results.
import { createRequire } from "node:module";

const require = createRequire(`${process.env.RIG_DIR}/`);
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");

const [command, calls] = process.argv.slice(2);
const client = new Client({ name: "test", version: "1" });
await client.connect(new StdioClientTransport({ command, args: ["mcp", "serve", "--control"], env: process.env }));
const { tools } = await client.listTools();
const results = [];
for (const [name, args] of JSON.parse(calls)) {
  results.push(await client.callTool({ name, arguments: args }));
}
await client.close();
console.log(JSON.stringify({ tools, results }));
