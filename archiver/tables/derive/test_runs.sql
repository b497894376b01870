SELECT j.id AS test_run_id, context ->> 'agent_id' AS agent_id, context ->> 'disposition_id' AS disposition_id,
    j.status, j.summary.correctionCount AS correction_count, j.target, j.mode,
    j.configurationSource AS configuration_source, j.executionSla AS execution_sla,
    j.replaySourceRunId AS replay_source_run_id, j.definitionHash AS definition_hash,
    j.draftRevision AS draft_revision, j.dispositionVersionId AS disposition_version_id,
    j.requestedSize AS requested_size, j.resolvedSize AS resolved_size, j.completedSize AS completed_size,
    j.failedSize AS failed_size, j.summary.caseCount AS case_count, j.summary.failedCaseCount AS failed_case_count,
    j.summary.producedValueCount AS produced_value_count, j.summary.totalValueCount AS total_value_count,
    j.definition, j.population, j.error, j.createdAt AS created_at, j.startedAt AS started_at,
    j.completedAt AS completed_at, stamp.*
FROM (
    SELECT stamp, context, from_json(body, '{
        "id": "TEXT", "status": "TEXT", "target": "TEXT", "mode": "TEXT", "configurationSource": "TEXT",
        "executionSla": "TEXT", "replaySourceRunId": "TEXT", "definitionHash": "TEXT", "draftRevision": "BIGINT",
        "dispositionVersionId": "TEXT", "requestedSize": "BIGINT", "resolvedSize": "BIGINT",
        "completedSize": "BIGINT", "failedSize": "BIGINT", "definition": "JSON", "population": "JSON", "error": "JSON",
        "summary": {
            "correctionCount": "BIGINT", "caseCount": "BIGINT", "failedCaseCount": "BIGINT",
            "producedValueCount": "BIGINT", "totalValueCount": "BIGINT"
        },
        "createdAt": "TIMESTAMPTZ", "startedAt": "TIMESTAMPTZ", "completedAt": "TIMESTAMPTZ"
    }') AS j
    FROM source
)
