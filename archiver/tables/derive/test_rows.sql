SELECT context ->> 'test_run_id' AS test_run_id, subject AS call_id, context ->> 'agent_id' AS agent_id,
    context ->> 'disposition_id' AS disposition_id, j.status, j.durationSeconds AS duration_seconds,
    coalesce(j.payload, json_extract(body, '$.payload')) AS payload, stamp.*
FROM (
    SELECT *, from_json(body, '{"status": "TEXT", "durationSeconds": "DOUBLE", "payload": "JSON"}') AS j
    FROM source
)
