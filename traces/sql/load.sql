-- The tuples offered to each source of run ?1 since its start, at each time that was stored.
-- A replica's counter that falls has restarted from zero.
WITH readings AS (
    SELECT job || '/' || operator AS series, time_s, value,
        lag(value, 1, 0) OVER (PARTITION BY site, job, operator, replica ORDER BY time_s) AS earlier
    FROM metrics WHERE run_id = ?1 AND name = 'tuples_offered' AND time_s > 0
), increases AS (
    SELECT series, time_s, sum(value - iif(value >= earlier, earlier, 0)) AS tuples
    FROM readings GROUP BY series, time_s
)
SELECT series, time_s, sum(tuples) OVER (PARTITION BY series ORDER BY time_s) AS tuples_offered
FROM increases
UNION ALL
SELECT DISTINCT series, 0, 0 FROM increases
ORDER BY series, time_s;
