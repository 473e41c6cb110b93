-- What `compare` and `replay` read.

-- name: decisions
SELECT a.time_s, a.orchestrator, a.kind, a.subject, a.detail, e.kind, e.subject, e.epoch, e.detail
FROM actions AS a LEFT JOIN events AS e ON e.run_id = a.run_id AND e.seq = a.cause
WHERE a.run_id = ? ORDER BY a.time_s, a.seq;

-- name: trace_hashes
SELECT coalesce(group_concat(hash), '')
FROM (SELECT hash FROM inputs WHERE run_id = ? AND role = 'trace' ORDER BY name);

-- name: curves
-- Each operator's metrics in bins of ?3 seconds, from ?2 until ?4. Bin -1 is all that came before.
-- A counter gives its growth per second, averaged over any bins that it was silent in. Queues and
-- backlogs add up over replicas; other gauges are averaged.
WITH binned AS (
    SELECT coalesce(job || '/', '') || operator AS subject, name, counter, replica, site,
        iif(time_s <= ?2, -1, CAST((time_s - ?2) / ?3 - 1e-9 AS INTEGER)) AS bin,
        iif(counter, max(value), total(value)) AS value, count(*) AS samples
    FROM metrics
    WHERE run_id = ?1 AND time_s <= ?4 AND name NOT IN
        ('bytes_in', 'bytes_out', 'final_punctuations', 'offered_per_s')
    GROUP BY site, subject, name, replica, bin
), grown AS (
    SELECT *, (value - lag(value, 1, 0) OVER life) / (bin - max(lag(bin, 1, bin - 1) OVER life, -1))
        AS growth
    FROM binned
    WINDOW life AS (PARTITION BY site, subject, name, replica ORDER BY bin)
)
SELECT subject, name, counter, bin,
    CASE
        WHEN counter THEN total(growth) / ?3
        WHEN name IN ('backlog', 'queue_size') THEN total(value) / max(samples)
        ELSE total(value) / total(samples)
    END
FROM grown WHERE bin >= 0
GROUP BY subject, name, bin;

-- name: cip_decision_sets
-- Each distinct decision of runs ?1 and ?2, with which of them made it, by when it was first made.
SELECT max(run_id = ?1), max(run_id = ?2), min(time_s),
    printf('%s %s %s of %s by %s (%s)', site, outcome, request, subject, requester, term)
FROM cip_decisions WHERE run_id IN (?1, ?2)
GROUP BY site, requester, request, subject, outcome, term ORDER BY 3, 4;

-- name: wan_totals
-- ?2 is a JSON array of runs.
SELECT coalesce(site, ''), coalesce(to_site, ''), coalesce(kind, ''),
    total(bytes) FILTER (WHERE run_id = ?1),
    total(bytes) FILTER (WHERE run_id IN (SELECT value FROM json_each(?2)))
FROM wan_traffic WHERE run_id = ?1 OR run_id IN (SELECT value FROM json_each(?2))
GROUP BY 1, 2, 3 ORDER BY 1, 2, 3;

-- name: run_site
SELECT coalesce(site, '') FROM runs WHERE run_id = ?;
