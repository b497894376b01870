SELECT key AS gap_key, j.*, stamp.*
FROM (
    SELECT stamp, key, from_json(body, '{
        "kind": "TEXT", "detail": "TEXT", "agent_id": "TEXT", "disposition_id": "TEXT", "test_run_id": "TEXT",
        "call_id": "TEXT", "value_id": "TEXT"
    }') AS j
    FROM source
)
