-- A temporary table spills to disk. The handle is pinned to the later snapshot.
CREATE OR REPLACE TEMP TABLE changed_values AS
SELECT 'test' AS source, record_seq, snapshot, call_id, disposition_id, value_id, value_key, test_run_id,
    NULL::BIGINT AS old_version_number, NULL::BIGINT AS new_version_number,
    lag(state) OVER cell AS old_state, lag(value) OVER cell AS old_value, state AS new_state, value AS new_value
FROM test_results_history
WHERE call_id IN (SELECT call_id FROM test_rows_history WHERE valid_to > getvariable('after'))
WINDOW cell AS (PARTITION BY test_run_id, call_id, value_id ORDER BY record_seq)
QUALIFY snapshot > getvariable('after') AND row_number() OVER cell > 1
    AND answers_differ(old_state, old_value, new_state, new_value);
