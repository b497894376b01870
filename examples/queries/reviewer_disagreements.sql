-- Who overturns whom?
SELECT coalesce(created_by_email, created_by) AS reviewer, coalesce(previous_by_email, previous_by) AS overturned,
    count(*) AS times
FROM overturns
GROUP BY ALL
ORDER BY times DESC, reviewer, overturned
