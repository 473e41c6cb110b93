-- What operators did over time.

-- name: activity
-- Counters' growth in each stored period, over an operator's replicas. A replica's first row only
-- sets its starting point, and periods in which a replica fell silent are left out.
WITH growth AS (
    SELECT job, time_ns, parallelism_min IS NULL AS steady, parallelism,
        coalesce(parallelism_min, parallelism) AS fewest,
        coalesce(parallelism_max, parallelism) AS most,
        (time_ns - lag(time_ns) OVER replica) / 1e9 AS span_s,
        tuples_in - lag(tuples_in) OVER replica AS tuples_in,
        tuples_out - lag(tuples_out) OVER replica AS tuples_out,
        busy_s - lag(busy_s) OVER replica AS busy_s,
        cpu_s - lag(cpu_s) OVER replica AS cpu_s
    FROM stored_series CROSS JOIN stored_samples USING (run_id, series)
    WHERE run_id = ?1 AND operator = ?2 AND job IN (SELECT value FROM json_each(?3))
    WINDOW replica AS (PARTITION BY series ORDER BY time_ns)
)
SELECT time_ns / 1e9, min(span_s), min(fewest), max(most),
    min(steady) AND count(*) = max(parallelism) AND min(span_s) = max(span_s),
    total(tuples_in), total(tuples_out), total(busy_s), total(cpu_s)
FROM growth WHERE span_s > 0
GROUP BY job, time_ns ORDER BY job, time_ns;

-- name: jobs_of_application
SELECT json_group_array(DISTINCT subject) FROM events
WHERE run_id = ?1 AND kind = 'job_submitted'
    AND coalesce(json_extract(detail, '$.application'), subject) = ?2;
