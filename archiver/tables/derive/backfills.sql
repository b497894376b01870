SELECT j.id AS backfill_id, context ->> 'disposition_id' AS disposition_id, context ->> 'agent_id' AS agent_id,
    j.versionId AS version_id, j.status, j.window.start AS window_start, j.window.end AS window_end, j.sampling,
    j.requestedSize AS requested_size, j.resolvedSize AS resolved_size, j.completedSize AS completed_size,
    j.failedSize AS failed_size, j.progress, j.createdAt AS created_at, j.startedAt AS started_at,
    j.completedAt AS completed_at, j.errorCode AS error_code, j.errorMessage AS error_message, stamp.*
FROM (
    SELECT stamp, context, from_json(body, '{
        "id": "TEXT", "versionId": "TEXT", "status": "TEXT", "window": {"start": "TIMESTAMPTZ", "end": "TIMESTAMPTZ"},
        "sampling": "JSON", "requestedSize": "BIGINT", "resolvedSize": "BIGINT", "completedSize": "BIGINT",
        "failedSize": "BIGINT", "progress": "JSON", "createdAt": "TIMESTAMPTZ", "startedAt": "TIMESTAMPTZ",
        "completedAt": "TIMESTAMPTZ", "errorCode": "TEXT", "errorMessage": "TEXT"
    }') AS j
    FROM source
)
