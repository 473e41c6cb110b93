-- Statements about tunings.

-- The outcomes of trials, which only save a later tuning its time. So the table is made when it is
-- first needed, and is no part of the format.
-- name: make_trials
CREATE TABLE IF NOT EXISTS stored_trials (key TEXT PRIMARY KEY, outcome BLOB NOT NULL);

-- name: find_trial
SELECT outcome FROM stored_trials WHERE key = ?;

-- name: add_trial
INSERT OR REPLACE INTO stored_trials VALUES (?, ?);

-- The answers, for the report; made when it is first needed too. A sweep copies every table that
-- has a column run_id, so this has none.
-- name: make_tunings
CREATE TABLE IF NOT EXISTS stored_tunings (
    today_id INTEGER NOT NULL,
    best_id INTEGER NOT NULL,
    answer TEXT NOT NULL
);

-- name: add_tuning
INSERT INTO stored_tunings VALUES (?, ?, ?);

-- name: doubts
SELECT message FROM warnings
WHERE run_id = ?1 AND kind NOT IN ('ideal', 'scenario', 'latency_estimate')
UNION ALL
SELECT printf('the expectation ''%s'' fails', name) FROM stored_expectations
WHERE run_id = ?1 AND NOT passed;

-- A row sums up the period that ends at its time.
-- name: time_of_peak_backlog
SELECT time_s - (SELECT resolution_s / 2 FROM stored_runs WHERE run_id = ?1)
FROM metrics WHERE run_id = ?1 AND name = 'backlog' AND time_s > ?2
GROUP BY time_s HAVING sum(max) > 0 ORDER BY sum(max) DESC, time_s LIMIT 1;

-- name: parallelism_at
SELECT application, o.operator, CAST(max(1, round(max(value))) AS INTEGER)
FROM metrics AS m JOIN stored_operators AS o USING (run_id, operator)
WHERE run_id = ?1 AND name = 'parallelism' AND time_s = (
    SELECT min(time_s) FROM metrics WHERE run_id = ?1 AND name = 'parallelism' AND time_s >= ?2)
GROUP BY application, o.operator;
