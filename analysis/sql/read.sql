-- Statements that read a database and its runs.

-- name: format
SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)
FROM pragma_application_id, pragma_user_version;

-- name: view_names
SELECT name FROM main.sqlite_master WHERE type = 'view' AND sql LIKE '%stored\_%' ESCAPE '\';

-- name: own_views
-- Those that the script ? creates, and not any that a user has added.
SELECT name FROM main.sqlite_master WHERE type = 'view' AND instr(?, 'CREATE VIEW ' || name || ' AS');

-- name: run_ids
SELECT run_id FROM runs ORDER BY run_id;

-- name: run
SELECT scenario, world, policy, seed, status, digest, path, resolved, folder, duration_s, warmup_s,
    resolution_s, wall_s, speed
FROM stored_runs WHERE run_id = ?;

-- name: summary
SELECT name, value FROM summary WHERE run_id = ?;

-- name: figure
SELECT value FROM summary WHERE run_id = ? AND name = ?;

-- name: given_params
SELECT name || '=' || value FROM stored_params WHERE run_id = ? AND given ORDER BY rowid;

-- name: inputs
SELECT role, name, path, hash FROM stored_inputs WHERE run_id = ? ORDER BY rowid;

-- name: input_paths
SELECT path FROM stored_inputs UNION SELECT path FROM stored_runs;

-- name: described_applications
SELECT DISTINCT application FROM stored_operators WHERE run_id = ?;

-- name: warnings
SELECT detail, count(*) FROM stored_notes WHERE run_id = ? AND topic = 3 AND name <> 'ideal'
GROUP BY detail ORDER BY min(seq);

-- name: ideal
SELECT message FROM warnings WHERE run_id = ? AND kind = 'ideal';

-- name: action_counts
SELECT kind, count(*), sum(outcome NOT IN ('done', 'pending')) FROM actions WHERE run_id = ?
GROUP BY kind ORDER BY min(seq);

-- name: expectations
SELECT name, value, min, max, passed, problem, place FROM stored_expectations WHERE run_id = ?
ORDER BY rowid;

-- name: recorded_inputs
SELECT steps FROM stored_journal WHERE run_id = ? ORDER BY chunk;
