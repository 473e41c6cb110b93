-- The public face of a results database; docs/results.md explains it. Every view has a run_id
-- and a site.

CREATE VIEW runs AS
    SELECT run_id, scenario, world, policy, seed, status, digest, label, error, started_at, wall_s,
        duration_s, warmup_s, resolution_s, speed, folder, version, site
    FROM stored_runs;

CREATE VIEW scenarios AS SELECT run_id, path, resolved AS xml, site FROM stored_runs;

CREATE VIEW summary AS
    SELECT run_id, name, value,
        (SELECT site FROM stored_runs AS r WHERE r.run_id = t.run_id) AS site
    FROM stored_summary AS t;

CREATE VIEW params AS SELECT run_id, name, value, given, orchestrator, site FROM stored_params;

CREATE VIEW inputs AS
    SELECT run_id, role, name, path, hash,
        (SELECT site FROM stored_runs AS r WHERE r.run_id = t.run_id) AS site
    FROM stored_inputs AS t;

CREATE VIEW operators AS
    SELECT run_id, application, operator, kind, composite, composite_type, pe, parallelism, cost,
        wait, selectivity, service, trace, contention, cost_field, state_bytes, site
    FROM stored_operators;

CREATE VIEW edges AS
    SELECT run_id, application, from_operator, from_port, to_operator, to_port, fused, site
    FROM stored_edges;

CREATE VIEW events AS
    SELECT run_id, seq, time_ns / 1e9 AS time_s, kind, subject, epoch, detail, orchestrator, site
    FROM stored_events;

CREATE VIEW actions AS
    SELECT run_id, seq, time_ns / 1e9 AS time_s, kind, subject, cause, outcome, detail,
        ended_ns / 1e9 AS ended_s, orchestrator, site
    FROM stored_actions;

CREATE VIEW holds AS
    SELECT run_id, time_ns / 1e9 AS time_s, subject, detail, orchestrator, site
    FROM stored_notes WHERE topic = 1;

CREATE VIEW faults AS
    SELECT run_id, time_ns / 1e9 AS time_s, name AS kind, subject, value AS duration_s, detail, site
    FROM stored_notes WHERE topic = 2;

CREATE VIEW warnings AS
    SELECT run_id, time_ns / 1e9 AS time_s, name AS kind, detail AS message, site
    FROM stored_notes WHERE topic = 3;

CREATE VIEW hosts AS
    SELECT run_id, seq, time_ns / 1e9 AS time_s,
        coalesce(lead(time_ns) OVER (PARTITION BY run_id, site, subject ORDER BY seq) / 1e9,
                 duration_s) AS until_s,
        subject AS host, name AS state, site
    FROM stored_notes JOIN (SELECT run_id, duration_s FROM stored_runs) USING (run_id)
    WHERE topic = 4;

CREATE VIEW pes AS
    SELECT run_id, seq, time_ns / 1e9 AS time_s,
        coalesce(lead(time_ns) OVER (PARTITION BY run_id, site, job, subject, replica
                                     ORDER BY seq) / 1e9,
                 duration_s) AS until_s,
        job, subject AS pe, replica, host, name AS state, site
    FROM stored_notes JOIN (SELECT run_id, duration_s FROM stored_runs) USING (run_id)
    WHERE topic = 5;

CREATE VIEW metrics AS
    SELECT run_id, time_ns / 1e9 AS time_s, job, operator, replica, name, value,
        coalesce(min, value) AS min, coalesce(max, value) AS max, counter, site
    FROM (
        SELECT s.run_id, time_ns, job, operator, replica, b.name, b.counter, site,
            CASE b.name
                WHEN 'tuples_offered' THEN tuples_offered
                WHEN 'tuples_in' THEN tuples_in
                WHEN 'tuples_out' THEN tuples_out
                WHEN 'bytes_in' THEN bytes_in
                WHEN 'bytes_out' THEN bytes_out
                WHEN 'busy_s' THEN busy_s
                WHEN 'cpu_s' THEN cpu_s
                WHEN 'blocked_s' THEN blocked_s
                WHEN 'final_punctuations' THEN final_punctuations
                WHEN 'queue_size' THEN queue_size
                WHEN 'backlog' THEN backlog
                WHEN 'parallelism' THEN parallelism
                WHEN 'latency_mean_s' THEN latency_mean_s
                WHEN 'latency_p99_s' THEN latency_p99_s
                WHEN 'offered_per_s' THEN offered_per_s
            END AS value,
            CASE b.name
                WHEN 'queue_size' THEN queue_size_min
                WHEN 'backlog' THEN backlog_min
                WHEN 'parallelism' THEN parallelism_min
                WHEN 'latency_mean_s' THEN latency_mean_s_min
                WHEN 'latency_p99_s' THEN latency_p99_s_min
                WHEN 'offered_per_s' THEN offered_per_s_min
            END AS min,
            CASE b.name
                WHEN 'queue_size' THEN queue_size_max
                WHEN 'backlog' THEN backlog_max
                WHEN 'parallelism' THEN parallelism_max
                WHEN 'latency_mean_s' THEN latency_mean_s_max
                WHEN 'latency_p99_s' THEN latency_p99_s_max
                WHEN 'offered_per_s' THEN offered_per_s_max
            END AS max
        FROM stored_series AS s
        CROSS JOIN stored_builtins AS b
        CROSS JOIN stored_samples USING (run_id, series)
    )
    WHERE value IS NOT NULL
    UNION ALL
    SELECT run_id, time_ns / 1e9, job, operator, replica, name, value, coalesce(min, value),
        coalesce(max, value), counter, site
    FROM stored_series CROSS JOIN stored_readings USING (run_id, series)
    WHERE port IS NULL;

-- Apart from `metrics`, where a sum over an operator would count its tuples twice.
CREATE VIEW port_metrics AS
    SELECT run_id, time_ns / 1e9 AS time_s, job, operator, replica, port, name, value,
        coalesce(min, value) AS min, coalesce(max, value) AS max, counter, site
    FROM stored_series CROSS JOIN stored_readings USING (run_id, series)
    WHERE port IS NOT NULL;

CREATE VIEW measurements AS
    SELECT run_id, time_ns / 1e9 AS time_s, job, operator, replica, name, value, site
    FROM stored_measurements;

CREATE VIEW expectations AS
    SELECT run_id, name, value, min, max, passed, problem, place,
        (SELECT site FROM stored_runs AS r WHERE r.run_id = t.run_id) AS site
    FROM stored_expectations AS t;

CREATE VIEW sweep_runs AS
    SELECT run_id, sweep_id, stage, candidate, trace, trace_window, seed, error, NULL AS site
    FROM stored_points;

CREATE VIEW site_summary AS SELECT run_id, site, name, value FROM stored_parts;

CREATE VIEW cip_decisions AS
    SELECT run_id, time_ns / 1e9 AS time_s, site, peer AS requester, name AS request, subject,
        iif(allowed, 'allowed', 'refused') AS outcome, detail AS term
    FROM stored_dealings WHERE topic = 1;

CREATE VIEW wan_traffic AS
    SELECT run_id, time_ns / 1e9 AS time_s, site, peer AS to_site, name AS kind, subject, bytes,
        tuples
    FROM stored_dealings WHERE topic = 2;

CREATE VIEW federation AS
    SELECT run_id, time_ns / 1e9 AS time_s, site, name AS kind, subject, peer, detail
    FROM stored_dealings WHERE topic = 3;

CREATE VIEW ledger AS
    SELECT run_id, time_ns / 1e9 AS time_s, site, payer, payee, amount, currency, reason
    FROM stored_charges;

CREATE VIEW balances AS
    SELECT run_id, site, currency, total(amount) AS amount
    FROM (
        SELECT run_id, payee AS site, currency, amount FROM stored_charges
        UNION ALL
        SELECT run_id, payer, currency, -amount FROM stored_charges
    )
    GROUP BY run_id, site, currency;
