-- The values that each side defines, matched by id so that a rename does not matter.
CREATE OR REPLACE TEMP TABLE compared_values AS
WITH definitions AS (
    SELECT test_run_id AS id, definition FROM test_runs WHERE id IN ($a, $b)
    UNION ALL
    SELECT version_id AS id, definition FROM disposition_versions WHERE id IN ($a, $b)
), defined AS (
    SELECT id, v.id AS value_id, v.key, replace(v.schema.kind, 'enum', 'string') AS kind, position
    FROM (
        SELECT id, unnest(list) AS v, generate_subscripts(list, 1) AS position
        FROM (
            SELECT id, from_json(definition -> 'values', '[{"id": "TEXT", "key": "TEXT", "schema": {"kind": "TEXT"}}]') AS list
            FROM definitions
        )
    )
    WHERE v.id IS NOT NULL
)
SELECT value_id, coalesce(b.key, a.key) AS value_key, a.key AS previous_key, b.kind,
    row_number() OVER (ORDER BY b.position NULLS LAST, a.position) AS position,
    CASE WHEN b.id IS NULL THEN 'only_in_a' WHEN a.id IS NULL THEN 'only_in_b' WHEN a.kind <> b.kind THEN 'type_changed' END AS reason
FROM (FROM defined WHERE id = $a) AS a
FULL JOIN (FROM defined WHERE id = $b) AS b USING (value_id)
