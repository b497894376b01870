-- One slice of the calls, with both answers for each value and what became of it.
CREATE OR REPLACE TEMP TABLE compared_answers AS
WITH shared AS NOT MATERIALIZED (
    FROM compared_calls WHERE slice = $slice
), answers AS NOT MATERIALIZED (
    SELECT record_seq, value_id, state, value, error_code, true AS is_test FROM stored_test_results
    UNION ALL
    SELECT record_seq, value_id, state, value, error_code, false FROM stored_production_results
), a AS (
    FROM answers JOIN shared ON record_seq = a_seq WHERE is_test OR record_seq BETWEEN $a_first AND $a_last
), b AS (
    FROM answers WHERE record_seq IN (SELECT b_seq FROM shared) AND (is_test OR record_seq BETWEEN $b_first AND $b_last)
), paired AS (
    SELECT a.call_id, a.value_id, a.state AS a_state, a.value AS a_value, a.error_code AS a_error_code,
        b.state AS b_state, b.value AS b_value, b.error_code AS b_error_code, s.state AS settled_state,
        s.value AS settled_value, s.call_id IS NOT NULL AS is_settled
    FROM a
    JOIN b ON b.record_seq = a.b_seq AND b.value_id = a.value_id
    LEFT JOIN compared_settled AS s ON s.call_id = a.call_id AND s.value_id = a.value_id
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
