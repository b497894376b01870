WITH latest AS (
    SELECT * FROM audit_trail WHERE captured
    QUALIFY row_number() OVER (PARTITION BY test_run_id, call_id, value_id ORDER BY revision DESC) = 1
), cells AS (
    SELECT test_run_id, call_id, value_id, coalesce(r.value_key, c.value_key) AS value_key,
        coalesce(r.agent_id, c.agent_id) AS agent_id, coalesce(r.disposition_id, c.disposition_id) AS disposition_id,
        c.revision IS NOT NULL AS corrected,
        CASE WHEN corrected THEN c.new_state ELSE r.state END AS state,
        CASE WHEN corrected THEN c.new_value ELSE r.value END AS value,
        coalesce(r.state, c.engine_state) AS engine_state,
        CASE WHEN r.state IS NULL THEN c.engine_value ELSE r.value END AS engine_value,
        c.revision, c.explanation, c.created_by AS corrected_by,
        c.created_by_email AS corrected_by_email, c.created_at AS corrected_at,
        coalesce(r.missing_since, c.missing_since) AS missing_since,
        greatest(r.observed_at, c.observed_at) AS observed_at, coalesce(c.record_seq, r.record_seq) AS record_seq
    FROM test_results AS r
    FULL JOIN latest AS c USING (test_run_id, call_id, value_id)
)
SELECT *, corrected AND answers_differ(state, value, engine_state, engine_value) AS overruled,
    value ->> '$$' AS value_text, engine_value ->> '$$' AS engine_value_text
FROM cells
