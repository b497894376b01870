-- Which calls have results that only the archive still holds?
SELECT call_id, min(missing_since) AS missing_since, count(*) FILTER (is_test) AS test_rows,
    count(*) FILTER (NOT is_test) AS production_runs
FROM (
    SELECT call_id, missing_since, true AS is_test FROM test_rows
    UNION ALL
    SELECT call_id, missing_since, false FROM production_runs
)
WHERE missing_since IS NOT NULL
GROUP BY call_id
ORDER BY missing_since, call_id
