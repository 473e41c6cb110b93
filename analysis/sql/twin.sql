-- What `twin` reads of a run.

-- name: twin_spans
-- Two successive samples of a replica, unless it restarted between them.
WITH sampled AS (
    SELECT operator, replica, time_s,
        max(value) FILTER (WHERE name = 'parallelism' AND min = max) AS parallelism,
        max(value) FILTER (WHERE name = ?3) AS restarts,
        max(value) FILTER (WHERE name = 'tuples_in') AS tuples_in,
        max(value) FILTER (WHERE name = 'tuples_out') AS tuples_out,
        max(value) FILTER (WHERE name = 'bytes_out') AS bytes_out,
        max(value) FILTER (WHERE name = 'busy_s') AS busy_s,
        max(value) FILTER (WHERE name = 'blocked_s') AS blocked_s,
        max(value) FILTER (WHERE name = ?4) AS arrived,
        max(value) FILTER (WHERE name = 'queue_size') AS queue_size,
        max(min) FILTER (WHERE name = ?5) AS finished
    FROM metrics WHERE run_id = ?1 AND job = ?2
    GROUP BY operator, replica, time_s
), spans AS (
    SELECT operator, replica, parallelism, lag(time_s) OVER own AS from_s, time_s,
        tuples_in - lag(tuples_in) OVER own AS tuples_in,
        tuples_out - lag(tuples_out) OVER own AS tuples_out,
        bytes_out - lag(bytes_out) OVER own AS bytes_out,
        busy_s - lag(busy_s) OVER own AS busy_s,
        blocked_s - lag(blocked_s) OVER own AS blocked_s,
        arrived - tuples_in - lag(arrived - tuples_in) OVER own AS backlog_growth, queue_size,
        lag(arrived - tuples_in) OVER own AS backlog, finished,
        restarts = lag(restarts) OVER own AND parallelism = lag(parallelism) OVER own AS undisturbed
    FROM sampled WINDOW own AS (PARTITION BY operator, replica ORDER BY time_s)
)
SELECT * FROM spans WHERE undisturbed AND tuples_in IS NOT NULL ORDER BY operator, time_s, replica;

-- name: twin_measure
SELECT avg(value) FROM measurements WHERE run_id = ? AND job IS ? AND name = ?;

-- name: twin_date
SELECT unixepoch(started_at) FROM runs WHERE run_id = ?;
