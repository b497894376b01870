-- Who overturns whom? Out of all that the overturned reviewer wrote, since the busiest would otherwise look the worst.
WITH written AS (
    SELECT created_by AS previous_by, count(*) AS their_revisions FROM audit_trail WHERE captured GROUP BY ALL
)
SELECT coalesce(created_by_email, created_by) AS reviewer, coalesce(previous_by_email, previous_by) AS overturned,
    count(*) AS times, their_revisions, round(100 * times / their_revisions, 1) AS percent
FROM overturns
JOIN written USING (previous_by)
GROUP BY reviewer, overturned, their_revisions
ORDER BY percent DESC, reviewer, overturned
