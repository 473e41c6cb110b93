-- What a report shows of a federation. Totals are whole; lists end at ?2 rows.

-- name: page_has_federation
-- A database of the first format has no such view.
SELECT count(*) FROM sqlite_master WHERE name = 'wan_traffic';

-- name: page_links
SELECT site, to_site, kind, total(bytes) AS bytes, total(tuples) AS tuples FROM wan_traffic
WHERE run_id = ?1 GROUP BY site, to_site, kind ORDER BY 4 DESC LIMIT ?2;

-- name: page_flows
-- The bytes of the eight busiest links in each step of ?2 seconds. A step includes its end.
WITH busiest AS (
    SELECT site, to_site FROM wan_traffic WHERE run_id = ?1 GROUP BY site, to_site
    ORDER BY total(bytes) DESC LIMIT 8
)
SELECT site, to_site, max(0, CAST(ceil(time_s / ?2 - 1e-9) AS INTEGER) - 1) AS step,
    total(bytes) AS bytes
FROM wan_traffic JOIN busiest USING (site, to_site) WHERE run_id = ?1 GROUP BY site, to_site, step;

-- name: page_answers
SELECT min(time_s) AS time_s, count(*) AS times, site, requester, request, subject, outcome, term
FROM cip_decisions WHERE run_id = ?1 GROUP BY site, requester, request, subject, outcome, term
ORDER BY outcome = 'allowed', 1 LIMIT ?2;

-- name: page_answer_counts
SELECT count(*) AS answer_count, total(outcome = 'refused') AS refusal_count FROM cip_decisions
WHERE run_id = ?;

-- name: page_charges
SELECT payer, payee, currency, reason, total(amount) AS amount, count(*) AS entries FROM ledger
WHERE run_id = ?1 GROUP BY payer, payee, currency, reason ORDER BY 5 DESC LIMIT ?2;

-- name: page_balances
SELECT site, currency, amount FROM balances WHERE run_id = ?1 ORDER BY currency, site LIMIT ?2;

-- name: page_events
SELECT time_s, site, kind, subject, peer, detail FROM federation WHERE run_id = ?1
ORDER BY time_s LIMIT ?2;
