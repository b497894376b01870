WITH produced AS (
    SELECT disposition_id, version_number, value_id, bool_and(shape = 'boolean') AS only_booleans
    FROM $produced_shapes GROUP BY ALL
), trended AS (
    -- Without the version's definition, an enum cannot be told from free text.
    SELECT disposition_id, version_number, value_id,
        coalesce(schema_kind, CASE WHEN only_booleans THEN 'boolean' END) AS kind
    FROM produced LEFT JOIN version_values USING (disposition_id, version_number, value_id)
    WHERE kind IN ('boolean', 'enum')
), weeks AS (
    -- Whole numbers, because date_trunc in a time zone is many times slower. 1970-01-05 was a Monday.
    SELECT call_id, DATE '1970-01-05' + 7 * floor((epoch_us(call_created_at) / 86400e6 - 4) / 7)::INTEGER AS week
    FROM $call_times
), counted AS (
    SELECT week, agent_id, disposition_id, version_number, value_id, state, value,
        max(disposition_key) AS disposition_key, max(value_key) AS value_key, count(*) AS calls,
        max(observed_at) AS observed_at
    FROM (FROM $production_results ANTI JOIN $replaced USING (record_seq))
    LEFT JOIN weeks USING (call_id)
    -- As a plain IN, DuckDB expects few rows of this, and builds the join from the results and not from the calls.
    WHERE (value_id IN (SELECT value_id FROM trended)) IS TRUE
    GROUP BY week, agent_id, disposition_id, version_number, value_id, state, value
)
SELECT week, disposition_key, c.version_number, value_key, state, value, value ->> '$$' AS value_text, calls,
    (sum(calls) OVER (PARTITION BY week, agent_id, c.disposition_id, c.version_number, c.value_id))::BIGINT AS total_calls,
    calls / total_calls AS share, t.kind AS schema_kind, c.value_id, agent_id, c.disposition_id, observed_at
FROM counted AS c
JOIN trended AS t ON t.disposition_id = c.disposition_id AND t.value_id = c.value_id
    AND t.version_number IS NOT DISTINCT FROM c.version_number
