SELECT id AS run_id, subject AS call_id, agent_id, dispositionId AS disposition_id,
    dispositionKey AS disposition_key, versionNumber AS version_number, r.valueId AS value_id, v.key AS value_key,
    v.label AS value_label, r.state, result_value(r.value, body, position) AS value, r.error.code AS error_code,
    r.error.message AS error_message, v.kind AS source_kind, v.reasoningEffort AS reasoning_effort,
    r.executedVia.lane AS lane, r.executedVia.priceMultiplier AS price_multiplier,
    r.executedVia.durationMs AS duration_ms, createdAt AS created_at, stamp.*
FROM (
    SELECT *, "values"[list_position(value_ids, r.valueId)] AS v
    FROM (
        SELECT * EXCLUDE (j), j.* EXCLUDE (results), unnest(j.results) AS r,
            generate_subscripts(j.results, 1) AS position
        FROM (
            SELECT *, list_transform(j.values, lambda defined: defined.id) AS value_ids
            FROM (
                SELECT stamp, subject, body, context ->> 'agent_id' AS agent_id, from_json(body, '{
                    "id": "TEXT", "dispositionId": "TEXT", "dispositionKey": "TEXT", "versionNumber": "BIGINT",
                    "createdAt": "TIMESTAMPTZ",
                    "values": [{
                        "id": "TEXT", "key": "TEXT", "label": "TEXT", "kind": "TEXT", "reasoningEffort": "TEXT"
                    }],
                    "results": [{
                        "valueId": "TEXT", "state": "TEXT", "value": "JSON",
                        "error": {"code": "TEXT", "message": "TEXT"},
                        "executedVia": {"lane": "TEXT", "priceMultiplier": "DOUBLE", "durationMs": "DOUBLE"}
                    }]
                }') AS j
                FROM source
            )
        )
    )
)
WHERE r.valueId IS NOT NULL
