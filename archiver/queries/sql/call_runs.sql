-- Every version of one call's production runs and test rows.
WITH versions AS (
    SELECT 'production' AS source, disposition_id AS strand, run_id, agent_id, disposition_id, disposition_key,
        version_number, status, status IN $finished_in_production AS finished, error_code,
        coalesce(completed_at, created_at) AS time, missing_since, observed_at, snapshot, record_seq
    FROM stored_production_runs
    WHERE call_id = $call
    UNION ALL BY NAME
    SELECT 'test' AS source, test_run_id AS strand, test_run_id AS run_id, r.agent_id, r.disposition_id, r.status,
        r.status IN $finished AS finished,
        coalesce(CASE WHEN finished THEN t.completed_at END, t.created_at) AS time, r.missing_since, r.observed_at,
        r.snapshot, r.record_seq
    FROM test_rows_history AS r
    LEFT JOIN test_runs AS t USING (test_run_id)
    WHERE r.call_id = $call
)
SELECT v.* EXCLUDE (missing_since) REPLACE (
    coalesce(v.disposition_key, d.key) AS disposition_key, coalesce(v.time, v.observed_at) AS time,
    coalesce(finished, false) AS finished
), v.missing_since IS NOT NULL AS missing
FROM versions AS v
LEFT JOIN dispositions AS d USING (agent_id, disposition_id)
ORDER BY source, strand, v.record_seq
