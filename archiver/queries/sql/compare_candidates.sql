WITH candidates AS (
    SELECT 'test_run' AS kind, test_run_id AS id, t.disposition_id, min(v.version_number) AS version_number
    FROM test_runs AS t LEFT JOIN test_run_versions AS v USING (test_run_id)
    GROUP BY ALL
    UNION ALL
    SELECT 'version', version_id, disposition_id, version_number FROM disposition_versions
), named AS (
    SELECT disposition_id, arg_max(key, record_seq) AS key, list(DISTINCT key) || list(DISTINCT name) AS names
    FROM dispositions_history GROUP BY ALL
)
SELECT c.*, key AS disposition_key, [disposition_id] || coalesce(names, []) AS disposition_names
FROM candidates AS c LEFT JOIN named USING (disposition_id)
