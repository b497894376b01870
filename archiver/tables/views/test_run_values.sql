SELECT test_run_id, value_id, disposition_id, value_key, value_label, schema_kind, source_kind, judge_version_id,
    observed_at, snapshot
FROM $defined_values
WHERE test_run_id IS NOT NULL
QUALIFY row_number() OVER (PARTITION BY test_run_id, value_id ORDER BY record_seq, position) = 1
