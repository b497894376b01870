-- The answers that people settled on, to test the next definition against. Best with --format jsonl.
SELECT call_id, disposition_id, value_id, value_key, state AS expected_state, value AS expected_value
FROM effective_results
WHERE corrected
QUALIFY row_number() OVER (PARTITION BY call_id, disposition_id, value_id ORDER BY corrected_at DESC) = 1
ORDER BY call_id, disposition_id, value_id
