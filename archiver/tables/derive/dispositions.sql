SELECT j.id AS disposition_id, context ->> 'agent_id' AS agent_id, j.key, j.name, j.description, j.state,
    j.dispositionType AS disposition_type, j.publishedVersionId AS published_version_id,
    j.publishedVersionNumber AS published_version_number, j.draftRevision AS draft_revision,
    j.draftValueCount AS draft_value_count, j.hasUnpublishedChanges AS has_unpublished_changes,
    j.createdAt AS created_at, j.updatedAt AS updated_at, stamp.*
FROM (
    SELECT stamp, context, from_json(body, '{
        "id": "TEXT", "key": "TEXT", "name": "TEXT", "description": "TEXT", "state": "TEXT",
        "dispositionType": "TEXT", "publishedVersionId": "TEXT", "publishedVersionNumber": "BIGINT",
        "draftRevision": "BIGINT", "draftValueCount": "BIGINT", "hasUnpublishedChanges": "BOOLEAN",
        "createdAt": "TIMESTAMPTZ", "updatedAt": "TIMESTAMPTZ"
    }') AS j
    FROM source
)
