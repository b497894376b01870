-- How often is each yes-or-no question answered yes, week by week? Calls with no answer are counted apart.
SELECT disposition_key, value_key, week, version_number, coalesce(sum(calls) FILTER (value_text = 'true'), 0) AS yes,
    coalesce(sum(calls) FILTER (state = 'produced'), 0) AS answered, any_value(total_calls) - answered AS unanswered,
    round(100 * yes / nullif(answered, 0), 1) AS percent
FROM value_trends
WHERE schema_kind = 'boolean'
GROUP BY agent_id, disposition_id, disposition_key, value_id, value_key, week, version_number
ORDER BY disposition_key, disposition_id, value_id, week, version_number
