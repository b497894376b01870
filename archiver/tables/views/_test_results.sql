(
    SELECT r.test_run_id, r.call_id, r.value_id, v.value_key, v.value_label,
        r.* EXCLUDE (test_run_id, call_id, value_id), r.value ->> '$$' AS value_text
    FROM $test_results AS r
    LEFT JOIN test_run_values AS v USING (test_run_id, value_id)
)
