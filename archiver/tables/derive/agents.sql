SELECT j.id AS agent_id, j.* EXCLUDE (id), stamp.*
FROM (
    SELECT stamp, from_json(body, '{
        "id": "TEXT", "org_id": "TEXT", "name": "TEXT", "created_by": "TEXT", "created_at": "TIMESTAMPTZ",
        "updated_at": "TIMESTAMPTZ", "deleted_at": "TIMESTAMPTZ", "environments": "JSON"
    }') AS j
    FROM source
)
