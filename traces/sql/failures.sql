-- Every host of run ?1, and when it went down and came back. The time is that of the fault where
-- one was injected, since the site learns of it only after the detection time.
SELECT host, 0 AS time_s, 'seen' AS event FROM hosts WHERE run_id = ?1 GROUP BY host
UNION ALL
SELECT host,
    coalesce((SELECT max(f.time_s) FROM faults f
              WHERE f.run_id = ?1 AND f.kind = 'host_down' AND f.subject = h.host
                  AND h.state = 'down' AND f.time_s <= h.time_s
                  AND (f.duration_s IS NULL OR f.duration_s <= 0
                       OR f.time_s + f.duration_s >= h.time_s)), time_s),
    state
FROM hosts h WHERE run_id = ?1 AND state IN ('up', 'down')
UNION ALL
SELECT host, max(until_s), 'seen' FROM hosts WHERE run_id = ?1 GROUP BY host;
