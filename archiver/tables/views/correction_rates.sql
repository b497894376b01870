WITH runs AS (
    -- Nothing records who looked at a run. One with no revision at all would pass for one with no mistakes.
    SELECT *, test_run_id IN (SELECT test_run_id FROM audit_trail) AS reviewed
    FROM test_runs
    WHERE status IN $correctable
), counted AS (
    SELECT t.agent_id, t.disposition_id, t.definition_hash, e.value_id, max(e.value_key) AS value_key,
        min(v.version_number) AS version_number,
        count(DISTINCT test_run_id) FILTER (reviewed) AS test_run_count,
        count(DISTINCT test_run_id) FILTER (NOT reviewed) AS unreviewed_run_count,
        count(*) FILTER (reviewed) AS eligible_cells, count(*) FILTER (e.overruled) AS corrected_cells,
        min(t.created_at) AS first_run_at, max(e.observed_at) AS observed_at
    FROM effective_results AS e
    JOIN runs AS t USING (test_run_id)
    LEFT JOIN (
        SELECT test_run_id, min(version_number) AS version_number FROM test_run_versions GROUP BY test_run_id
    ) AS v USING (test_run_id)
    GROUP BY ALL
), wilson AS (
    SELECT *, 1.959963984540054::DOUBLE AS z, corrected_cells / nullif(eligible_cells, 0) AS rate,
        (corrected_cells + z * z / 2) / (eligible_cells + z * z) AS centre,
        z * sqrt(corrected_cells * (1 - rate) + z * z / 4) / (eligible_cells + z * z) AS margin
    FROM counted
)
SELECT agent_id, disposition_id, definition_hash, value_id, value_key, test_run_count, eligible_cells, corrected_cells,
    rate AS correction_rate, CASE WHEN rate = 0 THEN 0 ELSE centre - margin END AS rate_low,
    CASE WHEN rate = 1 THEN 1 ELSE centre + margin END AS rate_high, first_run_at, observed_at, version_number,
    unreviewed_run_count
FROM wilson
