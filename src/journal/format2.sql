-- The lists of a session that grow, one row an entry. `value` is JSON.
CREATE TABLE lists (
    session INTEGER NOT NULL,
    list TEXT NOT NULL,
    number INTEGER NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (session, list, number)
);

-- A damaged record stays as it is, so that it costs only its own session.
CREATE TABLE readable AS SELECT id, record FROM sessions WHERE json_valid(record);

-- Format 1 kept those lists inside each session's record.
INSERT INTO lists
SELECT sessions.id, 'queue', entry.key, json_object('text', record -> entry.fullkey)
FROM readable AS sessions, json_each(record, '$.queue') AS entry;
INSERT INTO lists
SELECT sessions.id, 'turns', entry.value ->> '$.number', entry.value
FROM readable AS sessions, json_each(record, '$.history.turns') AS entry;
INSERT OR IGNORE INTO lists
SELECT sessions.id, 'unrecorded', entry.value, 'null'
FROM readable AS sessions, json_each(record, '$.history.unrecorded') AS entry;
INSERT INTO lists
SELECT sessions.id, 'context', entry.key, record -> entry.fullkey
FROM readable AS sessions, json_each(record, '$.context_history') AS entry;

-- Format 1 stored the header that clients saw. The record now has a shape of its own.
UPDATE sessions SET record = json_object(
    'identity', json_object(
        'id', record -> '$.header.id',
        'name', record -> '$.header.name',
        'topic', record -> '$.header.topic',
        'agent', record -> '$.header.agent',
        'agent_args', record -> '$.agent_args',
        'cwd', record -> '$.header.cwd',
        'created_at', record -> '$.header.created_at',
        'open', record -> '$.header.open'
    ),
    'state', record -> '$.header.state',
    'failure', record -> '$.header.failure',
    'items', record -> '$.header.items',
    'conversation', json_object(
        'thread', record -> '$.header.thread',
        'origin', CASE
            WHEN record ->> '$.adopting' THEN 'elsewhere'
            WHEN record ->> '$.has_history' THEN 'here'
            ELSE 'unused'
        END,
        'resumable', record -> '$.header.resumable',
        'agent_version', record -> '$.header.agent_version',
        'fallback', record -> '$.header.fallback'
    ),
    'settings', json_object(
        'policy', coalesce(record ->> '$.settings.mode', 'ask'),
        'values', json_remove(record -> '$.settings', '$.mode'),
        'model', record -> '$.header.model',
        'agent_mode', json_object(
            'name', record -> '$.header.mode.name',
            'asks', record -> '$.header.mode.asks',
            'kind', iif(record ->> '$.header.mode.name' IN ('ask', 'edits'), 'asking', 'other')
        )
    ),
    'turns', json_object(
        'count', record -> '$.header.turns',
        'first_item', record -> '$.header.turn_item',
        'last_completed_at', record -> '$.header.last_completed_at',
        'outcome', record -> '$.header.outcome',
        'unseen', record -> '$.header.unseen',
        'heard_at', record -> '$.header.heard_at'
    ),
    'turn_started_at', record -> '$.header.turn_started_at',
    'rules', record -> '$.rules',
    'spend', json_object(
        'meter', record -> '$.meter',
        'own_budget', record -> '$.budget',
        'budget', record -> '$.header.budget',
        'held', record -> '$.header.held',
        'meters_mid_turn', record -> '$.header.meters_mid_turn',
        'context', record -> '$.header.context',
        'rate_limits', record -> '$.header.rate_limits'
    ),
    'workspace', json_object(
        'work', record -> '$.header.work',
        'checkout', record -> '$.history.checkout',
        'open_turn', record -> '$.history.open',
        'undone', record -> '$.history.undone',
        'told', record -> '$.history.told'
    )
) WHERE json_valid(record);
DROP TABLE readable;

-- An entry is unverified if nobody has measured how its agent counts.
ALTER TABLE ledger ADD COLUMN unverified INTEGER NOT NULL DEFAULT 0;

-- These sessions are removed, and their rows in other tables are still being deleted.
CREATE TABLE removed (session INTEGER PRIMARY KEY);
CREATE INDEX session_approvals ON approvals (session);

-- When a session had a conversation open, in milliseconds. Like the ledger, it outlives the session.
CREATE TABLE driven (session INTEGER NOT NULL, thread TEXT NOT NULL, since INTEGER NOT NULL, until INTEGER);
CREATE INDEX session_driven ON driven (session);
-- Format 1 knew only a session's last conversation. That was in use until the session last spent,
-- or was last heard in a turn that never ended.
INSERT INTO driven
SELECT id, record ->> '$.conversation.thread',
    coalesce(unixepoch(record ->> '$.identity.created_at') * 1000, 0),
    3000 + max(
        coalesce((SELECT max(at) FROM ledger WHERE session = sessions.id), 0),
        coalesce(iif(record ->> '$.turn_started_at' IS NULL, 0, unixepoch(record ->> '$.turns.heard_at') * 1000), 0)
    )
FROM sessions
WHERE CASE WHEN json_valid(record) THEN record ->> '$.conversation.thread' END IS NOT NULL;
