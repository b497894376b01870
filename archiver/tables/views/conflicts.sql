WITH latest AS (
    -- A call can be in several test runs; the last word on it counts.
    SELECT * FROM (
        SELECT * FROM audit_trail WHERE captured
        QUALIFY row_number() OVER (PARTITION BY test_run_id, call_id, value_id ORDER BY revision DESC) = 1
    )
    QUALIFY row_number() OVER (PARTITION BY disposition_id, call_id, value_id ORDER BY created_at DESC, record_seq DESC) = 1
)
SELECT call_id, p.value_key, p.state AS production_state, p.value AS production_value, c.new_state AS corrected_state,
    c.new_value AS corrected_value, c.explanation, c.created_by_email, c.created_by, c.created_at, p.run_id,
    p.version_number, c.test_run_id, value_id, p.agent_id, disposition_id,
    greatest(p.observed_at, c.observed_at) AS observed_at, p.record_seq, p.call_created_at,
    p.value_text AS production_value_text, c.new_value ->> '$$' AS corrected_value_text
FROM production_results AS p
JOIN latest AS c USING (disposition_id, call_id, value_id)
WHERE p.missing_since IS NULL AND answers_differ(p.state, p.value, c.new_state, c.new_value)
