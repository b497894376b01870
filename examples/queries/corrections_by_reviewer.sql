-- Who makes the corrections? Those made with an API key may name nobody.
-- Each count stands beside the cells of the test runs that the reviewer worked on, which they may not all have read.
WITH worked AS (
    SELECT coalesce(created_by_email, created_by, 'nobody named') AS reviewer, *
    FROM audit_trail
    WHERE captured
), offered AS (
    SELECT reviewer, count(*) AS cells_in_their_runs
    FROM (SELECT DISTINCT reviewer, test_run_id FROM worked)
    JOIN effective_results USING (test_run_id)
    GROUP BY reviewer
)
SELECT reviewer, count(*) AS revisions, count(DISTINCT call_id) AS calls,
    count(DISTINCT (test_run_id, call_id, value_id)) AS cells, cells_in_their_runs,
    round(100 * cells / cells_in_their_runs, 1) AS percent, max(created_at) AS latest
FROM worked
JOIN offered USING (reviewer)
GROUP BY reviewer, cells_in_their_runs
ORDER BY percent DESC, reviewer
