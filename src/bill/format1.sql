-- Times are in milliseconds, and money in billionths of a dollar.
CREATE TABLE facts (name TEXT PRIMARY KEY, value NOT NULL) WITHOUT ROWID;

-- How far each log has been read. `stamp` is null until its end was reached.
CREATE TABLE logs (
    path BLOB PRIMARY KEY,
    stamp INTEGER,
    modified INTEGER NOT NULL,
    thread TEXT NOT NULL,
    unread INTEGER NOT NULL,
    torn INTEGER NOT NULL,
    bookmark TEXT NOT NULL
);
CREATE INDEX log_stamps ON logs (path, stamp);
CREATE INDEX logs_with_gaps ON logs (path) WHERE unread OR torn;

-- `name` is the agent's id for the conversation. A thread is `stale` until its sums are renewed.
CREATE TABLE threads (
    id INTEGER PRIMARY KEY,
    agent TEXT NOT NULL,
    name TEXT NOT NULL,
    title TEXT,
    project TEXT,
    began INTEGER,
    stale INTEGER NOT NULL DEFAULT 0,
    UNIQUE (agent, name)
);

-- Each response once, under the thread of the oldest log that holds it.
CREATE TABLE responses (
    key INTEGER PRIMARY KEY,
    thread INTEGER NOT NULL,
    at INTEGER NOT NULL,
    log_began INTEGER NOT NULL,
    log_made INTEGER NOT NULL,
    sub_agent TEXT,
    never_ours INTEGER NOT NULL,
    model TEXT,
    input INTEGER NOT NULL,
    cache_read INTEGER NOT NULL,
    cache_write INTEGER NOT NULL,
    output INTEGER NOT NULL,
    reasoning INTEGER NOT NULL,
    cache_write_1h INTEGER NOT NULL,
    tier TEXT,
    reported INTEGER,
    partial INTEGER NOT NULL,
    unverified INTEGER NOT NULL
);
CREATE INDEX thread_responses ON responses (thread, at);

-- Claude's own sums. `by_model` is JSON.
CREATE TABLE running_totals (
    thread INTEGER NOT NULL,
    counted_since INTEGER NOT NULL,
    at INTEGER NOT NULL,
    never_ours INTEGER NOT NULL,
    by_model TEXT NOT NULL,
    PRIMARY KEY (thread, counted_since, at)
) WITHOUT ROWID;
CREATE INDEX totals_by_start ON running_totals (counted_since);

-- Priced sums for each quarter of an hour. They can be made again from the tables above.
CREATE TABLE sums (
    thread INTEGER NOT NULL,
    number INTEGER NOT NULL,
    first INTEGER NOT NULL,
    last INTEGER NOT NULL,
    sub_agent TEXT,
    model TEXT,
    input INTEGER NOT NULL,
    cache_read INTEGER NOT NULL,
    cache_write INTEGER NOT NULL,
    output INTEGER NOT NULL,
    reasoning INTEGER NOT NULL,
    source INTEGER NOT NULL,
    money INTEGER NOT NULL,
    saved INTEGER NOT NULL,
    partial INTEGER NOT NULL,
    unverified INTEGER NOT NULL,
    PRIMARY KEY (thread, number)
) WITHOUT ROWID;
