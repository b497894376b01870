-- The judge version behind each value of some test runs, and of the versions of some dispositions.
SELECT v.*, j.name, j.version_number AS rubric_number
FROM (
    SELECT test_run_id AS strand, NULL AS version_number, value_id, judge_version_id FROM test_run_values
    UNION ALL
    SELECT disposition_id, version_number, value_id, judge_version_id FROM version_values
) AS v
LEFT JOIN (SELECT DISTINCT ON (judge_version_id) * FROM judge_versions) AS j USING (judge_version_id)
WHERE strand IN $strands AND judge_version_id IS NOT NULL
