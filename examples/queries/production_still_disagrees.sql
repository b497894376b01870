-- On which values does production still give an answer that a reviewer corrected?
SELECT value_key, count(DISTINCT call_id) AS calls
FROM conflicts
GROUP BY value_key
ORDER BY calls DESC, value_key
