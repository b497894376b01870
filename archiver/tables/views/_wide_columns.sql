-- One row for each value that a disposition has defined or produced, with the columns' order and types.
WITH seen AS (
    SELECT disposition_id, value_id, value_key, value_label, version_number, position,
        CASE schema_kind WHEN 'enum' THEN 'string' ELSE schema_kind END AS shape
    FROM $defined_values WHERE test_run_id IS NULL
    UNION ALL BY NAME
    SELECT disposition_id, value_id, value_key, value_label, version_number, shape FROM $produced_shapes
), named AS (
    SELECT disposition_id, key, agent_id, record_seq FROM $dispositions
    UNION ALL
    SELECT disposition_id, disposition_key, agent_id, record_seq FROM $produced_shapes
), owners AS (
    SELECT disposition_id, arg_min(key, record_seq) AS key, arg_min(agent_id, record_seq) AS agent_id,
        min(record_seq) AS first_seq
    FROM named GROUP BY ALL
)
SELECT disposition_id, any_value(key), any_value(agent_id), value_id,
    first(value_key ORDER BY version_number DESC NULLS LAST, value_key),
    first(value_label ORDER BY version_number DESC NULLS LAST, value_label),
    list(DISTINCT shape) FILTER (shape IS NOT NULL)
FROM owners LEFT JOIN seen USING (disposition_id)
GROUP BY disposition_id, value_id
ORDER BY min(first_seq), disposition_id, max(version_number) DESC NULLS LAST,
    first(position ORDER BY version_number DESC NULLS LAST, position), value_id
