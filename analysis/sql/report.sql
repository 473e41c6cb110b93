-- What `report` and `run --watch` read. The page knows columns by these names.

-- name: input_hashes
SELECT coalesce(group_concat(hash), '') FROM (
    SELECT hash FROM inputs
    WHERE run_id = ?1 AND iif(?2, role = 'policy',
                              role NOT IN ('policy', 'scenario', 'program', 'operators', 'interpreter'))
    ORDER BY role, name);

-- name: operator_lines
-- Every replica reports its operator's parallelism, and only the first is always there.
SELECT site, job, operator, name, replica, counter, time_s, value, max FROM metrics
WHERE run_id = ? AND (name <> 'parallelism' OR coalesce(replica, 0) = 0) AND name NOT IN
    ('tuples_offered', 'tuples_out', 'bytes_in', 'bytes_out', 'cpu_s', 'blocked_s',
     'final_punctuations', 'latency_mean_s')
ORDER BY site, job, operator, name, counter, replica, time_s;

-- name: operator_width
-- About how many values a bin of those lines has.
SELECT total(iif(name IS NULL, 7, 2)) FROM (
    SELECT DISTINCT site, job, operator, name FROM stored_series WHERE run_id = ? AND port IS NULL);

-- name: operator_sizes
-- The mean, least and greatest parallelism of one operator in each bin of ?5 seconds.
SELECT max(0, CAST(ceil(time_ns / 1e9 / ?5 - 1e-9) AS INTEGER) - 1) AS bin, avg(parallelism),
    min(coalesce(parallelism_min, parallelism)), max(coalesce(parallelism_max, parallelism))
FROM stored_series CROSS JOIN stored_samples USING (run_id, series)
WHERE run_id = ?1 AND site IS ?2 AND job IS ?3 AND operator IS ?4 AND replica = 0
    AND parallelism NOT NULL
GROUP BY bin;

-- name: offered_counts
SELECT replica, time_ns / 1e9, tuples_offered, coalesce(parallelism_min, parallelism)
FROM stored_series CROSS JOIN stored_samples USING (run_id, series)
WHERE run_id = ?1 AND site IS ?2 AND job IS ?3 AND operator IS ?4 AND tuples_offered NOT NULL
ORDER BY replica, time_ns;

-- name: replica_lines
SELECT site, job, operator, name, replica, counter, time_s, value, max FROM metrics
WHERE run_id = ? AND name = 'busy_s' AND job IS NOT NULL
ORDER BY site, job, operator, replica, time_s;

-- name: replica_width
SELECT count(*) FROM stored_series WHERE run_id = ? AND name IS NULL;

-- name: page_heading
SELECT seed || '' AS seed, label, error, started_at, duration_s, warmup_s, resolution_s, speed,
    (SELECT sweep_id FROM sweep_runs WHERE run_id = ?1) AS sweep_id,
    iif(speed = 1, CAST(strftime('%s', started_at) AS INTEGER),
        (SELECT value FROM stored_notes WHERE run_id = ?1 AND topic = 9)) AS date_s
FROM runs WHERE run_id = ?1;

-- name: page_has_tunings
SELECT count(*) FROM sqlite_master WHERE name = 'stored_tunings';

-- name: page_tunings
-- Newest first.
SELECT today_id, best_id, json_remove(answer, '$.hindsight.params') AS detail
FROM stored_tunings ORDER BY rowid DESC;

-- name: page_run_ids
-- The newest ?1, with those outside sweeps before any in them.
SELECT run_id, swept FROM (
    SELECT run_id, run_id IN (SELECT run_id FROM sweep_runs WHERE run_id NOT NULL) AS swept
    FROM runs ORDER BY swept, run_id DESC LIMIT ?1)
ORDER BY run_id;

-- name: page_sweeps
-- Newest first. The stage that is a sweep's answer comes before its others.
SELECT sweep_id, stage, count(DISTINCT trace), max(run_id), max(scenario), max(world)
FROM sweep_runs LEFT JOIN runs USING (run_id)
GROUP BY sweep_id, stage HAVING max(run_id) NOT NULL
ORDER BY sweep_id DESC, stage = 'tuning' LIMIT ?;

-- name: page_candidate_run
SELECT run_id FROM stored_points WHERE sweep_id = ? AND stage = ? AND candidate = ?
    AND run_id NOT NULL ORDER BY trace, trace_window, seed;

-- name: page_warnings
SELECT kind, message FROM warnings WHERE run_id = ? GROUP BY kind, message
ORDER BY kind = 'ideal' DESC, min(time_s) LIMIT 50;

-- name: page_counts
SELECT (SELECT count(*) FROM actions WHERE run_id = ?1) AS action_count,
    (SELECT count(*) FROM faults WHERE run_id = ?1) AS fault_count,
    (SELECT count(*) FROM holds WHERE run_id = ?1) AS hold_count;

-- name: page_holds
-- At most ?2, thinned evenly.
SELECT time_s, site, subject, detail FROM (
    SELECT *, row_number() OVER (ORDER BY time_s) AS place, count(*) OVER () AS total
    FROM holds WHERE run_id = ?1)
WHERE place * ?2 % total < ?2 ORDER BY place;

-- name: page_actions
-- At most ?2. Rare kinds and outcomes are kept whole, and common ones are thinned evenly.
WITH numbered AS (
    SELECT seq, row_number() OVER sort AS place, count(*) OVER (PARTITION BY kind, outcome) AS alike
    FROM actions WHERE run_id = ?1 WINDOW sort AS (PARTITION BY kind, outcome ORDER BY seq)
), kept AS (
    SELECT seq FROM numbered
    ORDER BY (place * 0.6180339887498949 - CAST(place * 0.6180339887498949 AS INTEGER)) * alike
    LIMIT ?2
)
SELECT a.seq, a.time_s, a.site, a.kind, a.subject, a.outcome, a.ended_s, a.detail,
    e.kind AS cause_kind, e.subject AS cause_subject, e.epoch AS cause_epoch,
    e.detail AS cause_detail
FROM actions AS a LEFT JOIN events AS e ON e.run_id = ?1 AND e.seq = a.cause
WHERE a.run_id = ?1 AND a.seq IN kept ORDER BY a.time_s, a.seq;

-- name: page_faults
-- At most ?2: the longest.
SELECT * FROM (
    SELECT time_s, site, kind, subject, duration_s, detail FROM faults WHERE run_id = ?1
    ORDER BY duration_s DESC LIMIT ?2)
ORDER BY time_s;

-- name: page_spans
-- Where each PE and host was. With a step ?2, only the spans that hold at a multiple of it.
SELECT * FROM (
    SELECT time_s, until_s, site, job, pe, replica, host, state FROM pes
    WHERE run_id = ?1 AND state <> 'gone'
    UNION ALL
    SELECT time_s, until_s, site, NULL, NULL, NULL, host, state FROM hosts
    WHERE run_id = ?1 AND state <> 'released')
WHERE iif(?2 = 0, until_s > time_s, ceil(time_s / ?2) * ?2 < until_s)
ORDER BY time_s;

-- name: page_span_count
SELECT count(*) FROM stored_notes WHERE run_id = ? AND topic IN (4, 5);

-- name: page_spans_at_once
-- The mean number of PEs and hosts.
SELECT ((SELECT total(until_s - time_s) FROM pes WHERE run_id = ?1 AND state <> 'gone') +
        (SELECT total(until_s - time_s) FROM hosts WHERE run_id = ?1)) / duration_s
FROM runs WHERE run_id = ?1;

-- name: page_operators
-- Those of every job, earliest job first. Where a world recorded no graph, they are as declared.
WITH recorded AS (
    SELECT site, job, subject AS operator, name AS kind, detail ->> 'composite' AS composite,
        detail ->> 'pe' AS pe, detail ->> 'application' AS application, min(seq) AS place
    FROM stored_notes WHERE run_id = ?1 AND topic = 6 GROUP BY site, job, subject
), submitted AS (
    SELECT site, subject AS job, detail ->> 'application' AS application, min(seq) AS place
    FROM events WHERE run_id = ?1 AND kind = 'job_submitted' GROUP BY site, subject
)
SELECT * FROM recorded
UNION ALL
SELECT s.site, job, operator, kind, composite, pe, application, place
FROM submitted AS s JOIN operators USING (application)
WHERE run_id = ?1 AND NOT EXISTS (SELECT 1 FROM recorded)
ORDER BY place, operator;

-- name: page_edges
SELECT site, job, subject, site, job, name FROM stored_notes WHERE run_id = ?1 AND topic = 7
UNION
SELECT o.site, o.job, o.subject, i.site, i.job, i.subject
FROM (SELECT * FROM stored_notes WHERE run_id = ?1 AND topic = 8 AND detail IS NULL) AS o
JOIN (SELECT * FROM stored_notes WHERE run_id = ?1 AND topic = 8) AS i
    ON i.detail = o.site AND i.name = o.name
UNION
SELECT events.site, subject, from_operator, events.site, subject, to_operator
FROM events JOIN edges ON edges.run_id = ?1 AND application = detail ->> 'application'
WHERE events.run_id = ?1 AND kind = 'job_submitted'
    AND NOT EXISTS (SELECT 1 FROM stored_notes WHERE run_id = ?1 AND topic = 6);

-- name: newest_metrics
-- Of the series that still report. A period's row is written once the next has begun.
SELECT name, counter,
    job NOT NULL AND (name, counter) IN (SELECT name, counter FROM stored_builtins) AS builtin,
    max(time_s), value, site, job, operator, replica
FROM metrics
WHERE run_id = ?1 AND time_s >= (SELECT duration_s - 4 * resolution_s FROM runs WHERE run_id = ?1)
GROUP BY name, counter, site, job, operator, replica
ORDER BY builtin DESC, counter, name;

-- name: ended_actions
SELECT count(*), site, kind, outcome FROM actions WHERE run_id = ? AND outcome <> 'pending'
GROUP BY site, kind, outcome;

-- name: present_pes
SELECT count(*), site, job, name AS state FROM (
    SELECT site, job, name, max(seq) FROM stored_notes WHERE run_id = ? AND topic = 5
    GROUP BY site, job, subject, replica)
WHERE name <> 'gone' GROUP BY site, job, name;

-- name: run_info
SELECT 1, run_id, scenario, world, policy FROM runs WHERE run_id = ?;

-- name: run_time
SELECT coalesce(duration_s, 0) FROM runs WHERE run_id = ?;

-- name: page_site_count
SELECT count(DISTINCT site) FROM stored_notes WHERE run_id = ? AND topic = 4;
