-- The runs that can be replayed, the latest first.
SELECT run_id FROM runs WHERE status = 'complete' ORDER BY run_id DESC;
