SELECT j.id AS annotation_id, context ->> 'test_run_id' AS test_run_id, subject AS call_id, j.valueId AS value_id,
    j.revision, context ->> 'agent_id' AS agent_id, context ->> 'disposition_id' AS disposition_id,
    j.testRunCaseId AS test_run_case_id, j.originalResult ->> 'state' AS original_state,
    sorted(j.originalResult -> 'value') AS original_value, j.correctedResult ->> 'state' AS corrected_state,
    sorted(j.correctedResult -> 'value') AS corrected_value, j.originalResult AS original_result,
    j.correctedResult AS corrected_result, j.explanation, j.createdBy AS created_by,
    -- JavaScript writes a year after 9999 with a plus sign, which DuckDB does not read.
    TRY_CAST(ltrim(j.createdAt, '+') AS TIMESTAMPTZ) AS created_at,
    lower(hex(hash)) AS record_hash, stamp.*
FROM (
    SELECT *, from_json(body, '{
        "id": "TEXT", "valueId": "TEXT", "revision": "BIGINT", "testRunCaseId": "TEXT", "originalResult": "JSON",
        "correctedResult": "JSON", "explanation": "TEXT", "createdBy": "TEXT", "createdAt": "TEXT"
    }') AS j
    FROM source
)
