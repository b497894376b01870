-- Is review keeping up? Weeks start on Monday, in UTC.
SELECT date_trunc('week', created_at AT TIME ZONE 'UTC')::DATE AS week, count(*) AS revisions
FROM audit_trail
WHERE captured
GROUP BY week
ORDER BY week
