-- Which answers were changed more than a week after their test run finished?
SELECT t.created_at, t.call_id, t.value_key, t.revision, date_sub('day', r.completed_at, t.created_at) AS days_later
FROM audit_trail AS t
JOIN test_runs AS r USING (test_run_id)
WHERE t.created_at > r.completed_at + INTERVAL 7 DAYS
ORDER BY t.created_at, t.call_id, t.value_key, t.revision
