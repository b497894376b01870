SELECT context ->> 'disposition_id' AS disposition_id,
    CASE WHEN kind = 'test_run' THEN j.id END AS test_run_id, j.versionNumber AS version_number,
    v.id AS value_id, v.key AS value_key, v.label AS value_label, v.schema.kind AS schema_kind,
    v.source.kind AS source_kind, v.source.judgeVersionId AS judge_version_id, position, stamp.*
FROM (
    SELECT *, unnest(j.definition.values) AS v, generate_subscripts(j.definition.values, 1) AS position
    FROM (
        SELECT stamp, kind, context, from_json(body, '{
            "id": "TEXT", "versionNumber": "BIGINT",
            "definition": {"values": [{
                "id": "TEXT", "key": "TEXT", "label": "TEXT", "schema": {"kind": "TEXT"},
                "source": {"kind": "TEXT", "judgeVersionId": "TEXT"}
            }]}
        }') AS j
        FROM source
    )
)
