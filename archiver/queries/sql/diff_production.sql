INSERT INTO changed_values BY NAME
SELECT 'production' AS source, record_seq, snapshot, call_id, disposition_id, value_id, value_key, old_state, old_value,
    new_state, new_value, old_version_number, new_version_number
FROM production_changes
