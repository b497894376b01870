SELECT j.id AS version_id, context ->> 'disposition_id' AS disposition_id, context ->> 'agent_id' AS agent_id,
    j.versionNumber AS version_number, j.definition ->> 'name' AS name,
    j.definition ->> 'description' AS description, j.definition ->> 'timing' AS timing, j.definition,
    j.publishedAt AS published_at, stamp.*
FROM (
    SELECT stamp, context, from_json(body, '{
        "id": "TEXT", "versionNumber": "BIGINT", "definition": "JSON", "publishedAt": "TIMESTAMPTZ"
    }') AS j
    FROM source
)
