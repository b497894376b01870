SELECT j.id AS run_id, subject AS call_id, context ->> 'agent_id' AS agent_id, j.dispositionId AS disposition_id,
    j.dispositionKey AS disposition_key, j.name, j.versionNumber AS version_number, j.status, j.timing,
    j.error.code AS error_code, j.error.message AS error_message, j.values AS value_definitions,
    j.createdAt AS created_at, j.completedAt AS completed_at, stamp.*
FROM (
    SELECT stamp, subject, context, from_json(body, '{
        "id": "TEXT", "dispositionId": "TEXT", "dispositionKey": "TEXT", "name": "TEXT", "versionNumber": "BIGINT",
        "status": "TEXT", "timing": "TEXT", "error": {"code": "TEXT", "message": "TEXT"}, "values": "JSON",
        "createdAt": "TIMESTAMPTZ", "completedAt": "TIMESTAMPTZ"
    }') AS j
    FROM source
)
