-- Which questions need a better prompt? Ranking by the interval's low end keeps a small sample from the top.
SELECT d.key AS disposition, r.value_key, r.version_number, left(r.definition_hash, 8) AS definition, r.corrected_cells,
    r.eligible_cells, round(100 * r.rate_low, 1) AS at_least_percent, r.unreviewed_run_count AS runs_left_out
FROM correction_rates AS r
JOIN dispositions AS d USING (disposition_id)
WHERE r.corrected_cells > 0
ORDER BY r.rate_low DESC, disposition, r.value_key, definition
