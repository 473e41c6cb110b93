-- What format 2 adds to tables.sql: several sites in a run, and what passes between them.

ALTER TABLE stored_runs ADD COLUMN site TEXT; -- of a run that holds one site of several
ALTER TABLE stored_operators ADD COLUMN site TEXT;
ALTER TABLE stored_edges ADD COLUMN site TEXT;

-- Each site's part of a figure.
CREATE TABLE stored_parts (
    run_id INTEGER NOT NULL,
    name TEXT NOT NULL,
    site TEXT NOT NULL,
    value REAL NOT NULL,
    PRIMARY KEY (run_id, name, site)
) WITHOUT ROWID;

CREATE TABLE stored_dealings (
    run_id INTEGER NOT NULL,
    topic INTEGER NOT NULL, -- 1 decision, 2 traffic, 3 anything else, 4 where a job is
    seq INTEGER NOT NULL,
    time_ns INTEGER NOT NULL,
    site TEXT,
    peer TEXT,
    name TEXT,
    subject TEXT,
    detail TEXT,
    allowed INTEGER,
    bytes REAL,
    tuples INTEGER,
    PRIMARY KEY (run_id, topic, seq)
) WITHOUT ROWID;

CREATE TABLE stored_charges (
    run_id INTEGER NOT NULL,
    payee TEXT NOT NULL,
    seq INTEGER NOT NULL,
    time_ns INTEGER NOT NULL,
    site TEXT,
    payer TEXT NOT NULL,
    amount REAL NOT NULL,
    currency TEXT NOT NULL,
    reason TEXT,
    PRIMARY KEY (run_id, payee, seq)
) WITHOUT ROWID;
