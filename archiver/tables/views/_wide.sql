SELECT r.call_id, r.run_id, r.agent_id, r.disposition_id, r.version_number, r.status, r.created_at, $columns
    r.missing_since, r.observed_at, r.snapshot, r.call_created_at, r.record_seq
FROM production_runs AS r
LEFT JOIN (
    SELECT $cells record_seq FROM $production_results WHERE disposition_id = $disposition GROUP BY record_seq
) AS cells USING (record_seq)
WHERE r.disposition_id = $disposition
