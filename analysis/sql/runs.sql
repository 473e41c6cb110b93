-- What `runs` does to a database.

-- name: run_listing
SELECT run_id, started_at, scenario, world, policy, seed, status, label FROM runs WHERE run_id = ?;

-- name: label_run
UPDATE stored_runs SET label = nullif(?2, '') WHERE run_id = ?1;

-- name: run_process
SELECT process FROM stored_runs WHERE run_id = ? AND status = 'running' AND machine = ?;

-- name: removal_statements
SELECT printf('DELETE FROM "%w" WHERE run_id = ?', t.name) FROM sqlite_master AS t
WHERE t.type = 'table' AND t.name LIKE 'stored\_%' ESCAPE '\' AND t.name != 'stored_points'
    AND EXISTS (SELECT 1 FROM pragma_table_info(t.name) AS c WHERE c.name = 'run_id');

-- name: reopen_point
UPDATE stored_points SET run_id = NULL, error = NULL WHERE run_id = ?;

-- name: run_count
SELECT count(*) FROM runs;

-- name: clearing_script
SELECT group_concat(printf('DELETE FROM "%w"', name), ';') FROM sqlite_master
WHERE type = 'table' AND name != 'stored_builtins';
