-- How runs are stored. These tables are private and may change; views.sql is the contract.
-- Each name begins with stored_, which is how an <expect> query is kept away from them.

CREATE TABLE stored_runs (
    run_id INTEGER PRIMARY KEY AUTOINCREMENT,
    scenario TEXT NOT NULL,
    world TEXT NOT NULL,
    policy TEXT NOT NULL,
    seed NOT NULL, -- text past 2^63 - 1, where an integer would turn into a real
    status TEXT NOT NULL,
    digest TEXT,
    label TEXT,
    error TEXT,
    started_at TEXT NOT NULL,
    wall_s REAL,
    duration_s REAL,
    warmup_s REAL NOT NULL,
    resolution_s REAL,
    speed REAL,
    folder TEXT,
    version TEXT NOT NULL,
    machine TEXT NOT NULL,
    process INTEGER NOT NULL,
    path TEXT NOT NULL,
    resolved TEXT NOT NULL
);

CREATE TABLE stored_params (
    run_id INTEGER NOT NULL,
    site TEXT,
    orchestrator TEXT,
    name TEXT NOT NULL,
    value TEXT NOT NULL,
    given INTEGER NOT NULL
);
CREATE INDEX stored_params_by_run ON stored_params (run_id);

CREATE TABLE stored_inputs (
    run_id INTEGER NOT NULL,
    role TEXT NOT NULL,
    name TEXT NOT NULL,
    path TEXT NOT NULL,
    hash TEXT NOT NULL
);
CREATE INDEX stored_inputs_by_run ON stored_inputs (run_id);

CREATE TABLE stored_operators (
    run_id INTEGER NOT NULL,
    application TEXT NOT NULL,
    operator TEXT NOT NULL,
    kind TEXT NOT NULL,
    composite TEXT,
    composite_type TEXT,
    pe TEXT NOT NULL,
    parallelism INTEGER NOT NULL,
    cost TEXT,
    wait TEXT,
    selectivity REAL,
    service TEXT,
    trace TEXT,
    contention REAL,
    cost_field TEXT,
    state_bytes REAL
);
CREATE INDEX stored_operators_by_run ON stored_operators (run_id);

CREATE TABLE stored_edges (
    run_id INTEGER NOT NULL,
    application TEXT NOT NULL,
    from_operator TEXT NOT NULL,
    from_port INTEGER NOT NULL,
    to_operator TEXT NOT NULL,
    to_port INTEGER NOT NULL,
    fused INTEGER NOT NULL
);
CREATE INDEX stored_edges_by_run ON stored_edges (run_id);

CREATE TABLE stored_summary (
    run_id INTEGER NOT NULL,
    name TEXT NOT NULL,
    value REAL NOT NULL,
    PRIMARY KEY (run_id, name)
) WITHOUT ROWID;

CREATE TABLE stored_events (
    run_id INTEGER NOT NULL,
    seq INTEGER NOT NULL,
    time_ns INTEGER NOT NULL,
    site TEXT,
    orchestrator TEXT,
    kind TEXT NOT NULL,
    subject TEXT,
    epoch INTEGER,
    detail TEXT NOT NULL,
    PRIMARY KEY (run_id, seq)
) WITHOUT ROWID;

CREATE TABLE stored_actions (
    run_id INTEGER NOT NULL,
    seq INTEGER NOT NULL,
    time_ns INTEGER NOT NULL,
    site TEXT,
    orchestrator TEXT,
    kind TEXT NOT NULL,
    subject TEXT,
    cause INTEGER,
    outcome TEXT NOT NULL,
    detail TEXT NOT NULL,
    ended_ns INTEGER,
    PRIMARY KEY (run_id, seq)
) WITHOUT ROWID;

-- What else happened in time: holds, faults, warnings, and changes of hosts and PEs.
CREATE TABLE stored_notes (
    run_id INTEGER NOT NULL,
    topic INTEGER NOT NULL, -- 1 hold, 2 fault, 3 warning, 4 host, 5 PE; 6 to 9 are in write.sql
    seq INTEGER NOT NULL,
    time_ns INTEGER NOT NULL,
    site TEXT,
    orchestrator TEXT,
    name TEXT,
    subject TEXT,
    job TEXT,
    replica INTEGER,
    host TEXT,
    value REAL,
    detail TEXT,
    PRIMARY KEY (run_id, topic, seq)
) WITHOUT ROWID;

-- A series is a replica's built-in metrics (it has no name, and its rows are samples) or one other
-- metric (its rows are readings).
CREATE TABLE stored_series (
    run_id INTEGER NOT NULL,
    series INTEGER NOT NULL,
    site TEXT,
    job TEXT,
    operator TEXT,
    replica INTEGER,
    name TEXT,
    port INTEGER,
    counter INTEGER NOT NULL,
    PRIMARY KEY (run_id, series)
) WITHOUT ROWID;

-- One row holds all built-in metrics, which takes a fifth of the room and time of a row for each.
-- A gauge's minimum and maximum are NULL where they equal its mean.
CREATE TABLE stored_samples (
    run_id INTEGER NOT NULL,
    series INTEGER NOT NULL,
    time_ns INTEGER NOT NULL,
    tuples_offered REAL, tuples_in REAL, tuples_out REAL, bytes_in REAL, bytes_out REAL,
    busy_s REAL, cpu_s REAL, blocked_s REAL, final_punctuations REAL,
    queue_size REAL, queue_size_min REAL, queue_size_max REAL,
    backlog REAL, backlog_min REAL, backlog_max REAL,
    parallelism REAL, parallelism_min REAL, parallelism_max REAL,
    latency_mean_s REAL, latency_mean_s_min REAL, latency_mean_s_max REAL,
    latency_p99_s REAL, latency_p99_s_min REAL, latency_p99_s_max REAL,
    offered_per_s REAL, offered_per_s_min REAL, offered_per_s_max REAL,
    PRIMARY KEY (run_id, series, time_ns)
) WITHOUT ROWID;

CREATE TABLE stored_readings (
    run_id INTEGER NOT NULL,
    series INTEGER NOT NULL,
    time_ns INTEGER NOT NULL,
    value REAL NOT NULL,
    min REAL,
    max REAL,
    PRIMARY KEY (run_id, series, time_ns)
) WITHOUT ROWID;

CREATE TABLE stored_builtins (name TEXT PRIMARY KEY, counter INTEGER NOT NULL) WITHOUT ROWID;
INSERT INTO stored_builtins VALUES
    ('tuples_offered', 1), ('tuples_in', 1), ('tuples_out', 1), ('bytes_in', 1), ('bytes_out', 1),
    ('busy_s', 1), ('cpu_s', 1), ('blocked_s', 1), ('final_punctuations', 1),
    ('queue_size', 0), ('backlog', 0), ('parallelism', 0), ('latency_mean_s', 0),
    ('latency_p99_s', 0), ('offered_per_s', 0);

CREATE TABLE stored_measurements (
    run_id INTEGER NOT NULL,
    time_ns INTEGER NOT NULL,
    site TEXT,
    job TEXT,
    operator TEXT,
    replica INTEGER,
    name TEXT NOT NULL,
    value REAL NOT NULL
);
CREATE INDEX stored_measurements_by_run ON stored_measurements (run_id, name);

CREATE TABLE stored_expectations (
    run_id INTEGER NOT NULL,
    name TEXT NOT NULL,
    value REAL,
    min REAL,
    max REAL,
    passed INTEGER NOT NULL,
    problem TEXT,
    place TEXT NOT NULL
);
CREATE INDEX stored_expectations_by_run ON stored_expectations (run_id);

-- Recorded inputs; recorded_inputs.c has the format of a chunk.
CREATE TABLE stored_journal (
    chunk INTEGER PRIMARY KEY,
    run_id INTEGER NOT NULL,
    steps BLOB NOT NULL
);
CREATE INDEX stored_journal_by_run ON stored_journal (run_id);

CREATE TABLE stored_sweeps (
    sweep_id INTEGER PRIMARY KEY AUTOINCREMENT,
    definition TEXT NOT NULL,
    inputs TEXT NOT NULL,
    figure TEXT,
    bounds TEXT
);

-- A point with neither a run nor an error is still to do.
CREATE TABLE stored_points (
    point INTEGER PRIMARY KEY,
    sweep_id INTEGER NOT NULL,
    stage TEXT NOT NULL,
    candidate TEXT NOT NULL,
    trace TEXT NOT NULL,
    trace_window TEXT NOT NULL,
    seed TEXT NOT NULL,
    run_id INTEGER,
    error TEXT,
    UNIQUE (sweep_id, stage, candidate, trace, trace_window, seed)
);
