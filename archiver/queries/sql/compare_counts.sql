SELECT value_id, outcome, count(*) AS count, (SELECT count(DISTINCT call_id) FROM compared_answers) AS calls
FROM compared_answers
GROUP BY value_id, outcome
