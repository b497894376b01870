-- The last word on each call and value in any test run, unless the value had another type there.
CREATE OR REPLACE TEMP TABLE compared_settled AS
WITH latest AS (
    FROM audit_trail WHERE captured AND disposition_id = $disposition
    QUALIFY row_number() OVER (PARTITION BY test_run_id, call_id, value_id ORDER BY revision DESC) = 1
)
SELECT call_id, value_id, new_state AS state, new_value AS value
FROM latest
JOIN compared_values USING (value_id)
LEFT JOIN test_run_values USING (test_run_id, value_id)
WHERE coalesce(replace(schema_kind, 'enum', 'string') = kind, true)
QUALIFY row_number() OVER (PARTITION BY call_id, value_id ORDER BY created_at DESC, record_seq DESC) = 1
