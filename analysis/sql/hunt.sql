-- What a hunt learns from a run: kind, words, start, end, site, job, operator, replica and host.
-- Of a long run it takes a sample, which is the same each time. ?1 is the run.

-- name: hunt_spans
WITH placed AS MATERIALIZED (
    SELECT pes.*, coalesce(
        (SELECT min(operator) FROM operators
         WHERE run_id = ?1 AND operators.pe = pes.pe AND application = jobs.application),
        (SELECT min(operator) FROM operators WHERE run_id = ?1 AND operator = pes.pe)) AS operator
    FROM pes LEFT JOIN (SELECT subject AS job, min(detail ->> 'application') AS application
                        FROM actions WHERE run_id = ?1 AND kind = 'submit' GROUP BY 1) AS jobs
        USING (job)
    WHERE run_id = ?1 AND state <> 'gone'
    ORDER BY seq * 2654435761 % 4294967296 LIMIT 4000
)
SELECT state, '', time_s, until_s, site, job, operator, replica, host FROM placed
UNION ALL
SELECT * FROM (
    SELECT kind, outcome || coalesce(detail ->> 'reason', ''), time_s, coalesce(ended_s, time_s),
        site, detail ->> 'job', NULL, NULL, NULL
    FROM actions WHERE run_id = ?1 ORDER BY seq * 2654435761 % 4294967296 LIMIT 1000)
UNION ALL
SELECT * FROM (
    SELECT kind, '', time_s - coalesce(detail ->> 'duration_s', 0), time_s, site, NULL, NULL, NULL,
        iif(kind LIKE 'host%', subject, NULL)
    FROM events
    WHERE run_id = ?1 AND kind NOT IN ('start', 'action_outcome', 'job_submitted', 'job_cancelled')
        AND kind NOT LIKE '%metric' AND kind NOT LIKE 'stream%' AND kind NOT LIKE 'epoch%'
    ORDER BY seq * 2654435761 % 4294967296 LIMIT 1000)
UNION ALL
SELECT * FROM (
    SELECT 'hold', coalesce(detail ->> 'reason', ''), time_s, time_s, site, NULL, NULL, NULL, NULL
    FROM holds WHERE run_id = ?1 LIMIT 200)
UNION ALL
SELECT * FROM (
    SELECT 'booting', '', time_s, until_s, site, NULL, NULL, NULL, host
    FROM hosts WHERE run_id = ?1 AND state = 'booting' LIMIT 200)
UNION ALL
SELECT * FROM (
    SELECT 'sites: ' || kind, '', time_s, time_s, site, NULL, NULL, NULL, NULL
    FROM federation WHERE run_id = ?1 LIMIT 1000)
UNION ALL
-- A partner can fail at any time at which a site relies on it.
SELECT * FROM (
    SELECT 'partner', '', time_s,
        lead(time_s, 1, (SELECT duration_s FROM runs WHERE run_id = ?1))
            OVER (PARTITION BY site, subject ORDER BY time_s),
        peer, NULL, NULL, NULL, NULL
    FROM federation WHERE run_id = ?1 AND kind = 'guarded' LIMIT 200)
UNION ALL
SELECT * FROM (
    SELECT 'fault', kind, time_s, time_s + coalesce(duration_s, 0), site, NULL, NULL, NULL, NULL
    FROM faults WHERE run_id = ?1 LIMIT 1000)
ORDER BY 3;
