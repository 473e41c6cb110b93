-- Statements that store a run. Except in begin_run and the two for abandoned runs, ?1 is the run.

-- name: begin_run
INSERT INTO stored_runs (scenario, world, policy, seed, status, label, started_at, warmup_s, speed,
                         version, machine, process, path, resolved, site)
VALUES (?, ?, ?, ?, 'running', ?, strftime('%Y-%m-%dT%H:%M:%SZ'), ?, ?, ?, ?, ?, ?, ?, ?)
RETURNING run_id;

-- name: unfinished_runs
SELECT run_id, process FROM stored_runs WHERE status = 'running' AND machine = ?;

-- name: abandon_run
UPDATE stored_runs SET status = 'interrupted', error = 'its process was killed'
WHERE run_id = ? AND status = 'running';

-- name: run_deletes
SELECT 'DELETE FROM ' || t.name || ' WHERE run_id = ?'
FROM sqlite_schema AS t, pragma_table_info(t.name) AS c
WHERE t.type = 'table' AND c.name = 'run_id' AND t.name GLOB 'stored_*'
    AND t.name NOT IN ('stored_runs', 'stored_points', 'stored_params', 'stored_inputs',
                       'stored_operators', 'stored_edges');

-- name: reopen_run
UPDATE stored_runs SET status = 'running', error = NULL, process = ?2 WHERE run_id = ?1;

-- name: run_age
SELECT (julianday('now') - julianday(started_at)) * 86400 FROM stored_runs WHERE run_id = ?1;

-- name: check_owner
-- Breaks a constraint, and with it the transaction, once another process has resumed the run.
UPDATE stored_runs SET process = NULL WHERE run_id = ?1 AND process <> ?2;

-- name: advance_run
UPDATE stored_runs SET duration_s = ?2, wall_s = ?3, resolution_s = ?4 WHERE run_id = ?1;

-- name: end_run
UPDATE stored_runs SET status = ?2, digest = ?3, error = ?4, folder = ?5 WHERE run_id = ?1;

-- name: add_param
INSERT INTO stored_params VALUES (?, ?, ?, ?, ?, ?);

-- name: add_input
INSERT INTO stored_inputs VALUES (?, ?, ?, ?, ?);

-- name: add_operator
INSERT INTO stored_operators VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?);

-- name: add_edge
INSERT INTO stored_edges VALUES (?, ?, ?, ?, ?, ?, ?, ?);

-- name: mark_pruned
-- The figure pruned_s marks an endless run. ?2 is the time of this one, and ?3 how long rows are kept.
INSERT OR REPLACE INTO stored_summary
SELECT run_id, 'pruned_s', max(0, coalesce(s.value, 0),
    min(coalesce(iif(run_id = ?1, ?2, r.duration_s), 0) + 1,
        ?2 - ?3 + (SELECT strftime('%s', started_at) FROM stored_runs WHERE run_id = ?1)
        - strftime('%s', r.started_at)))
FROM stored_runs AS r
LEFT JOIN (SELECT run_id, value FROM stored_summary WHERE name = 'pruned_s') AS s USING (run_id)
WHERE run_id = ?1 OR s.value IS NOT NULL;

-- name: prune_events
DELETE FROM stored_events
WHERE run_id IN (SELECT run_id FROM stored_summary WHERE name = 'pruned_s' AND value > 0 AND ?1 > 0)
    AND time_ns < 1e9 * (SELECT value FROM stored_summary AS s
                         WHERE s.run_id = stored_events.run_id AND name = 'pruned_s');

-- name: prune_actions
DELETE FROM stored_actions
WHERE run_id IN (SELECT run_id FROM stored_summary WHERE name = 'pruned_s' AND value > 0 AND ?1 > 0)
    AND time_ns < 1e9 * (SELECT value FROM stored_summary AS s
                         WHERE s.run_id = stored_actions.run_id AND name = 'pruned_s');

-- name: prune_samples
DELETE FROM stored_samples
WHERE run_id IN (SELECT run_id FROM stored_summary WHERE name = 'pruned_s' AND value > 0 AND ?1 > 0)
    AND time_ns < 1e9 * (SELECT value FROM stored_summary AS s
                         WHERE s.run_id = stored_samples.run_id AND name = 'pruned_s');

-- name: prune_readings
DELETE FROM stored_readings
WHERE run_id IN (SELECT run_id FROM stored_summary WHERE name = 'pruned_s' AND value > 0 AND ?1 > 0)
    AND time_ns < 1e9 * (SELECT value FROM stored_summary AS s
                         WHERE s.run_id = stored_readings.run_id AND name = 'pruned_s');

-- name: prune_notes
DELETE FROM stored_notes
WHERE run_id IN (SELECT run_id FROM stored_summary WHERE name = 'pruned_s' AND value > 0 AND ?1 > 0)
    AND time_ns < 1e9 * (SELECT value FROM stored_summary AS s
                         WHERE s.run_id = stored_notes.run_id AND name = 'pruned_s')
    -- The graph stays, and so does the state that each host and PE was in.
    AND topic <= 5 AND (topic <= 3 OR name IN ('gone', 'released', 'down') OR (run_id, seq) NOT IN (
        SELECT run_id, max(seq) FROM stored_notes JOIN (
            SELECT run_id, value AS pruned_s FROM stored_summary WHERE name = 'pruned_s') USING (run_id)
        WHERE topic IN (4, 5) AND time_ns < 1e9 * pruned_s
        GROUP BY run_id, topic, job, subject, replica));

-- name: add_figure
INSERT OR REPLACE INTO stored_summary VALUES (?, ?, ?);

-- name: add_event
INSERT INTO stored_events VALUES (?, ?, ?, ?, ?, ?, ?, ?, coalesce(?, '{}'));

-- name: add_action
INSERT INTO stored_actions VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, coalesce(?, '{}'), ?);

-- name: end_action
UPDATE stored_actions
SET ended_ns = ?3, outcome = ?4, detail = iif(?5 IS NULL, detail, json_patch(detail, ?5))
WHERE run_id = ?1 AND seq = ?2;

-- name: add_note
INSERT INTO stored_notes VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?);

-- name: add_job_operator
INSERT INTO stored_notes (run_id, topic, time_ns, site, job, subject, name, detail, seq)
VALUES (?1, 6, 0, ?2, ?3, ?4, ?5, json_object('application', ?6, 'composite', ?7, 'pe', ?8),
        (SELECT coalesce(max(seq), 0) + 1 FROM stored_notes WHERE run_id = ?1 AND topic = 6));

-- name: add_job_edge
-- From the operator `subject` to the operator `name`.
INSERT INTO stored_notes (run_id, topic, time_ns, site, job, subject, name, seq)
VALUES (?1, 7, 0, ?2, ?3, ?4, ?5,
        (SELECT coalesce(max(seq), 0) + 1 FROM stored_notes WHERE run_id = ?1 AND topic = 7));

-- name: add_stream_end
-- Of the stream `name`. `detail` is NULL where it leaves, and the site that it left where it enters.
INSERT INTO stored_notes (run_id, topic, time_ns, site, job, subject, name, detail, seq)
VALUES (?1, 8, 0, ?2, ?3, ?4, ?5, ?6,
        (SELECT coalesce(max(seq), 0) + 1 FROM stored_notes WHERE run_id = ?1 AND topic = 8));

-- name: add_date
-- ?2 is the date of time 0, in ns since 1970.
INSERT INTO stored_notes (run_id, topic, seq, time_ns, value) VALUES (?1, 9, 1, 0, ?2 / 1e9);

-- name: add_series
INSERT INTO stored_series VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?);

-- name: add_sample
INSERT OR REPLACE INTO stored_samples
VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?);

-- name: add_reading
INSERT OR REPLACE INTO stored_readings VALUES (?, ?, ?, ?, ?, ?);

-- name: add_measurement
INSERT INTO stored_measurements VALUES (?, ?, ?, ?, ?, ?, ?, ?);

-- name: add_expectation
INSERT INTO stored_expectations VALUES (?, ?, ?, ?, ?, ?, ?, ?);

-- name: add_recorded_inputs
INSERT INTO stored_journal (run_id, steps) VALUES (?, ?);

-- name: add_dealing
INSERT INTO stored_dealings VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?);

-- name: add_charge
INSERT INTO stored_charges VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING;

-- name: add_part
INSERT OR REPLACE INTO stored_parts VALUES (?, ?, ?, ?);

-- name: join_parts
INSERT OR REPLACE INTO stored_summary
SELECT ?1, ?2, iif(?3, max(value), total(value)) FROM stored_parts WHERE run_id = ?1 AND name = ?2;

-- name: add_federation_cost
-- Several currencies have a sum only if each has a rate.
WITH sums AS (
    SELECT total(amount) AS amount, iif(currency = 'money', 1, (
        SELECT CAST(detail AS REAL) FROM stored_dealings
        WHERE run_id = ?1 AND topic = 3 AND name = 'exchange_rate' AND subject = currency)) AS rate
    FROM stored_charges
    WHERE run_id = ?1 AND time_ns >= ?2 AND currency <> 'barter' AND payer <> payee
    GROUP BY currency)
INSERT OR REPLACE INTO stored_summary
SELECT ?1, 'federation_cost', total(amount * coalesce(rate, 1)) FROM sums
HAVING count(*) IN (1, count(rate));

-- name: warn_of_missing_rates
INSERT INTO stored_notes (run_id, topic, seq, time_ns, name, detail)
SELECT ?1, 3, ?3, ?4, 'no_exchange_rate',
    'Sites paid in ' || group_concat(currency, ', ') || ', so there is no federation_cost. ' ||
    'Give each a <currency> with a rate, or use the ledger.'
FROM (SELECT DISTINCT currency FROM stored_charges
      WHERE run_id = ?1 AND time_ns >= ?2 AND currency <> 'barter' AND payer <> payee
      ORDER BY currency)
HAVING count(*) > 1
    AND NOT EXISTS (SELECT 1 FROM stored_summary WHERE run_id = ?1 AND name = 'federation_cost');

-- name: add_unplaced_downtime
-- No site knows whether a job that left it runs elsewhere, so only their records together tell.
WITH moves AS (
    SELECT peer, subject, time_ns,
        (name = 'present') - lag(name = 'present', 1, site = peer) OVER here AS step
    FROM stored_dealings WHERE run_id = ?1 AND topic = 4
    WINDOW here AS (PARTITION BY peer, subject, site ORDER BY seq)),
copies AS (
    SELECT peer, subject, time_ns,
        1 + sum(sum(step)) OVER (PARTITION BY peer, subject ORDER BY time_ns) = 0 AS nowhere
    FROM moves GROUP BY peer, subject, time_ns),
changes AS (
    SELECT peer, time_ns,
        nowhere - lag(nowhere, 1, 0) OVER (PARTITION BY peer, subject ORDER BY time_ns) AS step
    FROM copies),
spans AS (
    SELECT time_ns, lead(time_ns, 1, ?3) OVER home AS until_ns, sum(sum(step)) OVER home AS jobs
    FROM changes GROUP BY peer, time_ns WINDOW home AS (PARTITION BY peer ORDER BY time_ns))
UPDATE stored_summary
SET value = value + (SELECT total(max(until_ns - max(time_ns, ?2), 0)) / 1e9 FROM spans WHERE jobs > 0)
WHERE run_id = ?1 AND name = 'downtime_s';
