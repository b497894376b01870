SELECT t.created_at, t.call_id, t.value_key, t.revision, t.previous_state, t.previous_value, t.new_state, t.new_value,
    t.explanation, m.member_email AS previous_by_email, t.created_by_email, t.previous_by, t.created_by,
    t.test_run_id, t.value_id, t.agent_id, t.disposition_id, t.observed_at, t.record_seq,
    t.previous_value ->> '$$' AS previous_value_text, t.new_value ->> '$$' AS new_value_text
FROM audit_trail AS t
LEFT JOIN members AS m ON m.user_id = t.previous_by
WHERE t.created_by <> t.previous_by AND answers_differ(t.previous_state, t.previous_value, t.new_state, t.new_value)
