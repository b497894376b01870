-- Which yes-or-no answers were reversed after they were first delivered?
SELECT call_id, value_key, old_value, new_value, snapshot
FROM production_changes
WHERE json_type(old_value) = 'BOOLEAN' AND json_type(new_value) = 'BOOLEAN'
ORDER BY snapshot, call_id, value_key
