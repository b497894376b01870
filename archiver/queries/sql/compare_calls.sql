-- For each call that both sides answered, the one test row or production run that speaks for each side.
CREATE OR REPLACE TEMP TABLE compared_calls AS
WITH runs AS (
    SELECT test_run_id, test_run_id AS id FROM test_runs WHERE id IN ($a, $b)
    UNION ALL
    SELECT test_run_id, version_id AS id FROM test_run_versions WHERE id IN ($a, $b)
), tested AS (
    SELECT id, call_id, r.record_seq, r.status, true AS is_test, t.created_at
    FROM test_rows AS r JOIN runs USING (test_run_id) JOIN test_runs AS t USING (test_run_id)
    WHERE r.status IN $finished
), produced AS NOT MATERIALIZED (
    SELECT version_number, call_id, record_seq, status, false AS is_test
    FROM stored_production_runs
    WHERE disposition_id = $disposition AND status IN $finished_in_production
), of_b AS (
    FROM tested WHERE id = $b UNION ALL BY NAME FROM produced WHERE version_number = $b_number
), of_a AS (
    FROM (FROM tested WHERE id = $a UNION ALL BY NAME FROM produced WHERE version_number = $a_number)
    SEMI JOIN of_b USING (call_id)
), ranked AS (
    -- One that completed before one that failed, a test before production, and then the newest.
    SELECT call_id, is_a, {
        'is_complete': status = 'complete', 'is_test': is_test, 'time': coalesce(created_at, '-infinity'), 'seq': record_seq
    } AS rank
    FROM (SELECT *, true AS is_a FROM of_a UNION ALL SELECT *, false FROM of_b)
), chosen AS (
    SELECT call_id, max(rank) FILTER (is_a) AS a, max(rank) FILTER (NOT is_a) AS b FROM ranked GROUP BY call_id
)
SELECT call_id, a.seq AS a_seq, b.seq AS b_seq, a.is_test AS a_is_test, b.is_test AS b_is_test,
    (row_number() OVER (ORDER BY a.seq) - 1) // $size AS slice
FROM chosen
WHERE a IS NOT NULL
