-- Files are in order of record_seq, so this filter skips whole row groups, which one on call_id cannot.
SELECT record_seq, value_id, value_key, state, value, error_code
FROM stored_production_results WHERE record_seq IN $production
UNION ALL
SELECT record_seq, value_id, value_key, state, value, error_code
FROM test_results_history WHERE record_seq IN $test
ORDER BY value_key, value_id
