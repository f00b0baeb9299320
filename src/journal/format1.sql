-- Numbers that are never used twice, and the day's raised budget.
CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;

-- `record` is JSON: the header, and what a resume needs. It holds no environment.
CREATE TABLE sessions (id INTEGER PRIMARY KEY, name TEXT NOT NULL, open INTEGER NOT NULL, record TEXT NOT NULL);
CREATE INDEX open_sessions ON sessions (id) WHERE open;

-- Part 0 is an item's head, with the item as `meta`. Later parts are its segments, with their carry.
CREATE TABLE parts (
    id INTEGER PRIMARY KEY,
    session INTEGER NOT NULL,
    item INTEGER NOT NULL,
    part INTEGER NOT NULL,
    indexed INTEGER NOT NULL DEFAULT 0,
    meta TEXT NOT NULL,
    text TEXT NOT NULL,
    UNIQUE (session, item, part)
);
CREATE INDEX unindexed_parts ON parts (id) WHERE NOT indexed;
CREATE VIRTUAL TABLE words USING fts5 (text, content = '', contentless_delete = 1, tokenize = trigram, detail = none);

CREATE TABLE events (seq INTEGER PRIMARY KEY AUTOINCREMENT, session INTEGER NOT NULL, event TEXT NOT NULL);
CREATE INDEX session_events ON events (session);

-- `decision` is null while the request is open.
CREATE TABLE approvals (id INTEGER PRIMARY KEY, session INTEGER NOT NULL, shown TEXT NOT NULL, decided_at TEXT, decision TEXT);
CREATE INDEX open_approvals ON approvals (id) WHERE decision IS NULL;

-- These two outlive their sessions. `at` is in milliseconds, and money in billionths.
CREATE TABLE spenders (session INTEGER PRIMARY KEY, name TEXT NOT NULL, project TEXT NOT NULL);
CREATE TABLE ledger (
    id INTEGER PRIMARY KEY,
    at INTEGER NOT NULL,
    session INTEGER NOT NULL,
    turn INTEGER NOT NULL,
    item INTEGER NOT NULL,
    agent TEXT NOT NULL,
    sub_agent TEXT,
    model TEXT,
    fresh INTEGER NOT NULL,
    cache_read INTEGER NOT NULL,
    cache_write INTEGER NOT NULL,
    output INTEGER NOT NULL,
    reasoning INTEGER NOT NULL,
    partial INTEGER NOT NULL,
    money INTEGER NOT NULL,
    unit TEXT,
    source TEXT NOT NULL,
    saved INTEGER NOT NULL
);
CREATE INDEX ledger_by_time ON ledger (at);
CREATE INDEX ledger_by_session ON ledger (session);
