-- What `calibrate` reads. Where ?1 is a JSON array, it lists the runs.

-- name: calibrated_operators
SELECT application, operator, selectivity, contention, service, cost_field IS NOT NULL,
    cost IS NULL AND wait IS NULL,
    EXISTS (SELECT 1 FROM edges AS e WHERE e.run_id = o.run_id AND e.application = o.application
            AND from_operator = operator)
    AND EXISTS (SELECT 1 FROM edges AS e WHERE e.run_id = o.run_id AND e.application = o.application
                AND to_operator = operator),
    min(rowid) AS place
FROM stored_operators AS o WHERE run_id IN (SELECT value FROM json_each(?1))
GROUP BY application, operator ORDER BY place;

-- name: operator_measurements
SELECT time_s, value FROM measurements
WHERE run_id = ?1 AND name = ?2 AND operator = ?4 AND job IN (
    SELECT subject FROM events WHERE run_id = ?1 AND kind = 'job_submitted'
        AND coalesce(json_extract(detail, '$.application'), subject) = ?3)
ORDER BY time_s;

-- name: platform_measurements
SELECT value FROM measurements
WHERE run_id IN (SELECT value FROM json_each(?1)) AND name = ?2 AND value >= 0;

-- name: start_times
-- Only at submission: a later start may include restoring state, or wait out a rescale or a fault.
WITH changes AS (
    SELECT run_id, job, state, until_s - time_s AS span_s,
        lead(state) OVER life AS next_state,
        total(state = 'running') OVER (PARTITION BY run_id, site, job ORDER BY seq) AS have_run
    FROM pes WHERE run_id IN (SELECT value FROM json_each(?1))
    WINDOW life AS (PARTITION BY run_id, site, job, pe, replica ORDER BY seq)
)
SELECT span_s FROM changes WHERE state = 'starting' AND next_state = 'running' AND have_run = 0;

-- name: rescale_times
-- From the moment that the old replicas stop, which leaves out waiting for hosts to boot. A pause
-- that includes restoring state is no measure of the platform's part, nor is a rescale that restarts
-- nothing.
SELECT span_s FROM (
    SELECT ended_s - (
        SELECT min(time_ns) / 1e9 FROM stored_notes AS n
        WHERE n.run_id = a.run_id AND topic = 5 AND name = 'retiring'
            AND job = json_extract(a.detail, '$.job')
            AND time_ns / 1e9 BETWEEN a.time_s AND a.ended_s) AS span_s
    FROM actions AS a
    WHERE run_id IN (SELECT value FROM json_each(?1)) AND kind = 'rescale' AND outcome = 'done'
        AND NOT EXISTS (SELECT 1 FROM operators AS o WHERE o.run_id = a.run_id AND state_bytes > 0)
        AND EXISTS (
            SELECT 1 FROM stored_notes AS n
            WHERE n.run_id = a.run_id AND topic = 5 AND name = 'starting'
                AND job = json_extract(a.detail, '$.job')
                AND time_ns / 1e9 BETWEEN a.time_s AND a.ended_s)
) WHERE span_s IS NOT NULL;
