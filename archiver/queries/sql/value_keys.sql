-- Every key that a value has had, published or only tested.
SELECT unnest(from_json(definition -> 'values', '[{"id": "TEXT", "key": "TEXT"}]'), recursive := true)
FROM disposition_versions_history WHERE disposition_id IN $dispositions
UNION
SELECT value_id, value_key FROM test_run_values WHERE disposition_id IN $dispositions
