-- A draft is usually tested before it is published, so its runs name no version. The same definition tells.
WITH runs AS (
    SELECT *, json_normalize(definition) AS spelled FROM test_runs
), versions AS (
    SELECT *, json_normalize(definition) AS spelled FROM disposition_versions
)
SELECT t.test_run_id, v.version_id, v.version_number, t.agent_id, t.disposition_id,
    greatest(t.observed_at, v.observed_at) AS observed_at
FROM runs AS t
JOIN versions AS v ON v.disposition_id = t.disposition_id
WHERE v.version_id = t.disposition_version_id AND t.target IS DISTINCT FROM 'draft'
    OR v.spelled = t.spelled AND (t.target = 'draft' OR t.disposition_version_id IS NULL)
