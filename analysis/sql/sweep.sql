-- Statements about sweeps.

-- name: find_sweep
SELECT sweep_id, inputs FROM stored_sweeps WHERE definition = ?;

-- name: add_sweep
INSERT INTO stored_sweeps (definition, inputs) VALUES (?, ?);

-- name: set_sweep_goal
UPDATE stored_sweeps SET figure = ?2, bounds = ?3 WHERE sweep_id = ?1;

-- name: sweep_goal
SELECT figure, bounds FROM stored_sweeps WHERE sweep_id = ?;

-- name: add_point
INSERT OR IGNORE INTO stored_points (sweep_id, stage, candidate, trace, trace_window, seed)
VALUES (?, ?, ?, ?, ?, ?);

-- name: find_point
SELECT point, run_id IS NOT NULL OR error IS NOT NULL FROM stored_points
WHERE sweep_id = ? AND stage = ? AND candidate = ? AND trace = ? AND trace_window = ? AND seed = ?;

-- name: finish_point
UPDATE stored_points SET run_id = ?2, error = ?3 WHERE point = ?1;

-- name: fail_run
UPDATE stored_runs SET status = 'failed', error = coalesce(error, ?2) WHERE run_id = ?1;

-- name: sweep_failures
SELECT candidate, trace, trace_window, seed, error FROM stored_points
WHERE sweep_id = ? AND error IS NOT NULL ORDER BY point;

-- name: sweep_warnings
SELECT message, count(DISTINCT run_id) AS runs FROM stored_points JOIN warnings USING (run_id)
WHERE sweep_id = ? AND kind <> 'ideal' GROUP BY message ORDER BY runs DESC, message;

-- name: sweep_traces
SELECT trace FROM stored_points WHERE sweep_id = ? AND stage = ? GROUP BY trace ORDER BY min(point);

-- name: sweep_points
SELECT candidate, trace, trace_window, seed, run_id, run_id IS NULL OR error IS NOT NULL,
    EXISTS (SELECT 1 FROM stored_expectations AS e WHERE e.run_id = p.run_id AND NOT passed),
    run_id IS NULL AND error IS NULL
FROM stored_points AS p
WHERE sweep_id = ?1 AND (?2 IS NULL OR stage = ?2) AND (?3 IS NULL OR trace = ?3) ORDER BY point;

-- name: run_points
WITH entered AS (
    SELECT value AS candidate, run_id, seed
    FROM json_each(?1) JOIN stored_runs ON run_id = CAST(key AS INTEGER)
), shared AS (
    SELECT seed FROM entered GROUP BY seed
    HAVING count(DISTINCT candidate) = (SELECT count(DISTINCT candidate) FROM entered)
)
SELECT candidate, '', '', seed, run_id, 0,
    EXISTS (SELECT 1 FROM stored_expectations AS e WHERE e.run_id = p.run_id AND NOT passed), 0
FROM entered AS p WHERE seed IN shared OR NOT EXISTS (SELECT 1 FROM shared) ORDER BY run_id;

-- name: sweep_figure
SELECT value FROM stored_summary WHERE run_id = ? AND name = ?;

-- name: measured_time
SELECT duration_s - warmup_s FROM stored_runs WHERE run_id = ?;

-- name: offered_tuples
SELECT value FROM stored_summary WHERE run_id = ? AND name = 'tuples_offered';

-- name: attach_other
ATTACH ? AS other;

-- name: detach_other
DETACH other;

-- name: other_run
SELECT max(run_id) FROM other.stored_runs;

-- name: newest_status
SELECT status FROM stored_runs ORDER BY run_id DESC;

-- name: next_run_id
SELECT coalesce((SELECT seq FROM main.sqlite_sequence WHERE name = 'stored_runs'), 0) + 1;

-- For each table with rows of a run, the statement that copies run ?1 of the other database to run
-- ?2 of this one. Chunks of recorded inputs are numbered anew.
-- name: copy_statements
SELECT printf('INSERT INTO main.%s (run_id, %s) SELECT ?2, %s FROM other.%s WHERE run_id = ?1',
              name, columns, columns, name)
FROM (
    SELECT t.name, (SELECT group_concat('"' || c.name || '"') FROM pragma_table_info(t.name) AS c
                    WHERE c.name NOT IN ('run_id', 'chunk')) AS columns
    FROM main.sqlite_master AS t
    WHERE t.type = 'table' AND t.name != 'stored_points'
        AND EXISTS (SELECT 1 FROM pragma_table_info(t.name) AS c WHERE c.name = 'run_id')
);
