-- Where is the trail broken? These revisions exist, but Bland did not give their content.
SELECT test_run_id, call_id, value_key, count(*) AS revisions, min(revision) AS first, max(revision) AS last
FROM audit_trail
WHERE NOT captured AND NOT erased
GROUP BY test_run_id, call_id, value_id, value_key
ORDER BY test_run_id, call_id, value_key
