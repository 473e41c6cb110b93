-- Every host of run ?1, when it went down and came back, and the PEs that crashed. The time is that
-- of the fault where one was injected, since the site learns of it only after the detection time.
WITH injected AS (
    SELECT time_s, subject, duration_s, json_extract(detail, '$.job') AS job,
        json_extract(detail, '$.replica') AS replica
    FROM faults WHERE run_id = ?1 AND kind = 'crash'
), detected AS (
    SELECT time_s, subject, json_extract(detail, '$.job') AS job,
        json_extract(detail, '$.replica') AS replica
    FROM events WHERE run_id = ?1 AND kind = 'pe_failure'
        AND json_extract(detail, '$.reason') = 'crash'
), explained AS (
    SELECT job, replica,
        (SELECT min(d.time_s) FROM detected d
         WHERE d.job = i.job AND d.replica = i.replica AND d.time_s >= i.time_s) AS time_s
    FROM injected i
), crashes AS (
    SELECT time_s, job, subject AS operator, replica, duration_s FROM injected
    UNION ALL
    SELECT time_s, job, replace(substr(subject, length(job) + 2), '[' || replica || ']', ''),
        replica, 0
    FROM detected
    WHERE (job, replica, time_s) NOT IN (SELECT * FROM explained WHERE time_s IS NOT NULL)
)
SELECT host, 0 AS time_s, 'seen' AS event,
    NULL AS job, NULL AS operator, NULL AS replica, NULL AS held_s
FROM hosts WHERE run_id = ?1 GROUP BY host
UNION ALL
SELECT host,
    coalesce((SELECT max(f.time_s) FROM faults f
              WHERE f.run_id = ?1 AND f.kind = 'host_down' AND f.subject = h.host
                  AND h.state = 'down' AND f.time_s <= h.time_s
                  AND (f.duration_s IS NULL OR f.duration_s <= 0
                       OR f.time_s + f.duration_s >= h.time_s)), time_s),
    state, NULL, NULL, NULL, NULL
FROM hosts h WHERE run_id = ?1 AND state IN ('up', 'down')
UNION ALL
SELECT host, max(until_s), 'seen', NULL, NULL, NULL, NULL FROM hosts WHERE run_id = ?1 GROUP BY host
UNION ALL
SELECT NULL, time_s, 'pe_crash', job, operator, replica, duration_s FROM crashes;
