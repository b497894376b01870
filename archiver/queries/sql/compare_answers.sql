-- One slice of the calls, with both answers for each value and what became of it.
CREATE OR REPLACE TEMP TABLE compared_answers AS
WITH wanted AS (
    SELECT call_id, unnest([a_seq, b_seq]) AS record_seq, unnest([true, false]) AS is_a
    FROM compared_calls WHERE slice = $slice
), answers AS MATERIALIZED (
    SELECT w.call_id, is_a, value_id, state, value, error_code
    FROM test_results_history JOIN wanted AS w USING (record_seq)
    UNION ALL
    SELECT w.call_id, is_a, value_id, state, value, error_code
    FROM production_results_history JOIN wanted AS w USING (record_seq)
    WHERE record_seq BETWEEN $a_first AND $a_last OR record_seq BETWEEN $b_first AND $b_last
), paired AS (
    SELECT call_id, value_id, a.state AS a_state, a.value AS a_value, a.error_code AS a_error_code,
        b.state AS b_state, b.value AS b_value, b.error_code AS b_error_code, s.state AS settled_state,
        s.value AS settled_value, s.call_id IS NOT NULL AS is_settled
    FROM (FROM answers WHERE is_a) AS a
    JOIN (FROM answers WHERE NOT is_a) AS b USING (call_id, value_id)
    LEFT JOIN compared_settled AS s USING (call_id, value_id)
)
SELECT *, CASE
    WHEN NOT is_settled THEN
        CASE WHEN answers_differ(a_state, a_value, b_state, b_value) THEN 'needs_review' ELSE 'unchanged' END
    WHEN answers_differ(a_state, a_value, settled_state, settled_value) THEN
        CASE WHEN answers_differ(b_state, b_value, settled_state, settled_value) THEN 'still_wrong' ELSE 'fixed' END
    WHEN answers_differ(b_state, b_value, settled_state, settled_value) THEN 'regressed'
    ELSE 'still_right'
END AS outcome
FROM paired
