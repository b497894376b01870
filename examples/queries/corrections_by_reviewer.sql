-- Who makes the corrections? Those made with an API key may name nobody.
SELECT coalesce(created_by_email, created_by, 'nobody named') AS reviewer, count(*) AS revisions,
    count(DISTINCT call_id) AS calls, max(created_at) AS latest
FROM audit_trail
WHERE captured
GROUP BY reviewer
ORDER BY revisions DESC, reviewer
