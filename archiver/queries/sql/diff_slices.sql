-- Ranges of record_seq that cover the production runs of each snapshot in which any got a new version.
SELECT min(record_seq) AS first, max(record_seq) AS last
FROM stored_production_runs
WHERE snapshot IN (SELECT valid_to FROM stored_production_runs WHERE valid_to > $after)
GROUP BY record_seq // $size
ORDER BY first
