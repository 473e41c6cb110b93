-- Statements behind conditions over time and invariants. ?1 is the run.

-- name: condition_run
SELECT duration_s, resolution_s FROM runs WHERE run_id = ?1;

-- name: condition_samples
SELECT time_s, value, lag(time_s) OVER series, lag(value) OVER series, counter
FROM metrics
WHERE run_id = ?1 AND name = ?2 AND (?3 IS NULL OR operator = ?3) AND (?4 IS NULL OR job = ?4)
WINDOW series AS (PARTITION BY site, job, operator, replica ORDER BY time_s)
ORDER BY site, job, operator, replica, time_s;

-- name: condition_blind_spots
-- Metrics that were lost, with a period (?2) on each side. ?3 is the end of the run.
SELECT time_s - ?2, coalesce(time_s + duration_s + ?2, ?3) FROM faults
WHERE run_id = ?1 AND kind IN ('metrics_lost', 'controller_crash') ORDER BY 1;

-- name: condition_triggers
-- ?2 is a list of kinds. A failure began the detection time (?3) before its event.
SELECT time_s, time_s + coalesce(duration_s, 0) FROM faults
WHERE run_id = ?1 AND (instr(' ' || ?2 || ' ', ' fault ') OR instr(' ' || ?2 || ' ', ' ' || kind || ' '))
UNION ALL
SELECT time_s - iif(kind = 'user', 0, ?3), time_s FROM events
WHERE run_id = ?1 AND kind IN ('pe_failure', 'user') AND instr(' ' || ?2 || ' ', ' ' || kind || ' ')
UNION ALL
SELECT time_s, time_s FROM actions
WHERE run_id = ?1 AND instr(' ' || ?2 || ' ', ' ' || kind || ' ')
ORDER BY 1;

-- name: invariant_quiet_since
-- The start of the run's last ?2 seconds, unless a fault was in force or a host down in them.
SELECT duration_s - ?2 FROM runs AS run
WHERE run_id = ?1 AND duration_s >= ?2
    AND NOT EXISTS (SELECT 1 FROM faults
                    WHERE run_id = ?1 AND time_s + coalesce(
                        faults.duration_s, iif(kind IN ('slow_host', 'actions_fail', 'partition', 'service_down', 'site_down'), 1e99, 0))
                        > run.duration_s - ?2)
    AND NOT EXISTS (SELECT 1 FROM hosts
                    WHERE run_id = ?1 AND state = 'down' AND until_s > run.duration_s - ?2);

-- name: invariant_pes_recover
-- For these, ?2 is when the quiet time at the end of the run began. A job that was suspended in
-- that time waits on purpose.
SELECT job || '/' || subject || '[' || replica || '] is ' || name
FROM (SELECT job, subject, replica, name, time_ns, max(seq) FROM stored_notes
      WHERE run_id = ?1 AND topic = 5 GROUP BY site, job, subject, replica)
WHERE name IN ('waiting', 'starting', 'retiring', 'failed') AND time_ns / 1e9 <= ?2
    AND job NOT IN (SELECT subject FROM events
                    WHERE run_id = ?1 AND kind IN ('job_suspended', 'job_resumed') GROUP BY site, subject
                    HAVING max(time_s) > ?2 OR max(iif(kind = 'job_suspended', seq, 0)) = max(seq))
ORDER BY time_ns;

-- name: invariant_actions_end
SELECT kind || ' of ' || subject FROM actions
WHERE run_id = ?1 AND outcome = 'pending' AND kind <> 'external' AND time_s <= ?2
    AND coalesce(detail ->> 'job', subject) NOT IN (
        SELECT subject FROM events
        WHERE run_id = ?1 AND kind IN ('job_suspended', 'job_resumed') GROUP BY site, subject
        HAVING max(time_s) > ?2 OR max(iif(kind = 'job_suspended', seq, 0)) = max(seq))
ORDER BY seq;

-- name: invariant_tuples_move
-- A stopped PE holds others back on purpose, and one that is down is the first invariant's.
SELECT job || '/' || operator || '[' || replica || ']' FROM metrics
WHERE run_id = ?1 AND time_s >= ?2 AND name IN ('queue_size', 'backlog', 'tuples_in', 'tuples_out', 'busy_s')
    AND NOT EXISTS (SELECT 1 FROM pes
                    WHERE run_id = ?1 AND until_s > ?2 AND state NOT IN ('running', 'gone'))
GROUP BY site, job, operator, replica
HAVING count(DISTINCT time_s) > 2
    AND (min(min) FILTER (WHERE name = 'queue_size') >= 1 OR min(min) FILTER (WHERE name = 'backlog') >= 1)
    AND NOT EXISTS (SELECT 1 FROM metrics AS other
                    WHERE other.run_id = ?1 AND other.time_s >= ?2 AND other.name = 'busy_s'
                        AND other.job = metrics.job
                    GROUP BY other.site, other.operator, other.replica
                    HAVING max(other.value) - min(other.value) > 0.9 * (max(other.time_s) - min(other.time_s)))
    AND count(DISTINCT iif(name = 'tuples_in', value, NULL)) <= 1
    AND count(DISTINCT iif(name = 'tuples_out', value, NULL)) <= 1;

-- name: invariant_one_writer
-- A stay's detail names the job's first submission, since a later job may have the same name.
WITH stays AS MATERIALIZED (
    SELECT site, peer, subject, name, detail, time_ns,
        lead(time_ns, 1, 9e18) OVER (PARTITION BY peer, subject, site ORDER BY seq) AS until_ns
    FROM stored_dealings WHERE run_id = ?1 AND topic = 4)
SELECT printf('%s at %s and %s from %.1f s', subject, a.site, b.site, max(a.time_ns, b.time_ns) / 1e9)
FROM stays AS a JOIN stays AS b USING (peer, subject, name, detail)
WHERE name = 'present' AND a.site < b.site AND max(a.time_ns, b.time_ns) < min(a.until_ns, b.until_ns)
ORDER BY max(a.time_ns, b.time_ns);

-- name: invariant_rows_once
SELECT rtrim(message, '.') FROM warnings
WHERE run_id = ?1 AND kind IN ('output_repeated', 'output_missing');

-- name: invariant_history
-- The list (experiment/invariants/history.h), site, peer, kind, subject, detail, from and until.
SELECT 0, site, detail ->> 'from', name, subject, NULL, time_ns / 1e9 AS time_s,
    time_ns / 1e9 + coalesce(value, iif(name LIKE '%crash' OR name = 'torn_checkpoint', 0, 1e99)), seq
FROM stored_notes WHERE run_id = ?1 AND topic = 2
UNION ALL
SELECT 1, site, NULL, kind, subject, coalesce(detail ->> 'application', detail ->> 'on'), time_s,
    coalesce(ended_s, time_s), seq
FROM actions WHERE run_id = ?1
    AND (kind IN ('offload', 'cancel') AND outcome IN ('done', 'pending', 'unknown')
        OR kind IN ('submit', 'honour') AND outcome = 'done')
UNION ALL
SELECT * FROM (
    SELECT 2, site, NULL, name AS state, job, replica, time_ns / 1e9,
        lead(time_ns / 1e9, 1, 1e99) OVER (PARTITION BY site, job, subject, replica ORDER BY seq), seq
    FROM stored_notes WHERE run_id = ?1 AND topic = 5)
WHERE state <> 'gone'
UNION ALL
SELECT * FROM (
    SELECT 3, site, peer, name, subject, NULL, time_ns / 1e9,
        lead(time_ns / 1e9, 1, 1e99) OVER (PARTITION BY peer, subject, site ORDER BY seq), seq
    FROM stored_dealings WHERE run_id = ?1 AND topic = 4)
WHERE name = 'present'
UNION ALL
SELECT 4, site, peer, name, subject, NULL, time_ns / 1e9, time_ns / 1e9, seq
FROM stored_dealings WHERE run_id = ?1 AND topic = 3 AND name = 'guarded'
UNION ALL
SELECT 5, site, NULL, kind, subject, NULL, time_s, time_s, seq
FROM events WHERE run_id = ?1 AND kind IN ('job_suspended', 'job_resumed')
UNION ALL
SELECT 6, site, peer, name, subject, NULL, time_ns / 1e9, time_ns / 1e9, seq
FROM stored_dealings WHERE run_id = ?1 AND topic = 2 AND name <> 'letter' AND bytes > 0
ORDER BY time_s, seq;
