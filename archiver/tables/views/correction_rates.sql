WITH counted AS (
    SELECT t.agent_id, t.disposition_id, t.definition_hash, e.value_id, max(e.value_key) AS value_key,
        count(DISTINCT test_run_id) AS test_run_count, count(*) AS eligible_cells,
        count(*) FILTER (e.corrected) AS corrected_cells, min(t.created_at) AS first_run_at,
        max(e.observed_at) AS observed_at
    FROM effective_results AS e
    JOIN test_runs AS t USING (test_run_id)
    WHERE t.status IN $correctable
    GROUP BY ALL
), wilson AS (
    SELECT *, 1.959963984540054::DOUBLE AS z, corrected_cells / eligible_cells AS rate,
        (corrected_cells + z * z / 2) / (eligible_cells + z * z) AS centre,
        z * sqrt(corrected_cells * (1 - rate) + z * z / 4) / (eligible_cells + z * z) AS margin
    FROM counted
)
SELECT agent_id, disposition_id, definition_hash, value_id, value_key, test_run_count, eligible_cells, corrected_cells,
    rate AS correction_rate, CASE WHEN rate = 0 THEN 0 ELSE centre - margin END AS rate_low,
    CASE WHEN rate = 1 THEN 1 ELSE centre + margin END AS rate_high, first_run_at, observed_at
FROM wilson
