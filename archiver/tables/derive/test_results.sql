SELECT c.test_run_id, subject AS call_id, r.valueId AS value_id, c.agent_id, c.disposition_id, r.state,
    result_value(r.value, body, position) AS value, r.rationale, r.evidence, r.error.code AS error_code,
    r.error.message AS error_message, r.executedVia.lane AS lane,
    r.executedVia.priceMultiplier AS price_multiplier, r.executedVia.durationMs AS duration_ms, stamp.*
FROM (
    SELECT * EXCLUDE (j), unnest(j.results) AS r, generate_subscripts(j.results, 1) AS position
    FROM (
        SELECT stamp, subject, body,
            from_json(context, '{"test_run_id": "TEXT", "agent_id": "TEXT", "disposition_id": "TEXT"}') AS c,
            from_json(body, '{"results": [{
                "valueId": "TEXT", "state": "TEXT", "value": "JSON", "rationale": "TEXT", "evidence": "JSON",
                "error": {"code": "TEXT", "message": "TEXT"},
                "executedVia": {"lane": "TEXT", "priceMultiplier": "DOUBLE", "durationMs": "DOUBLE"}
            }]}') AS j
        FROM source
    )
)
WHERE r.valueId IS NOT NULL
