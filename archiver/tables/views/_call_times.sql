(
    -- When each call was made. If Bland never listed it, its first run is the nearest thing known, and a backfill
    -- does not move that.
    SELECT call_id, coalesce(arg_max(listed_at, record_seq), min(run_at)) AS call_created_at
    FROM (
        SELECT call_id, created_at AS listed_at, NULL AS run_at, record_seq FROM $calls
        UNION ALL
        SELECT call_id, NULL, created_at, record_seq FROM $production_runs
        WHERE call_id IN (SELECT call_id FROM $calls WHERE created_at IS NULL)
    )
    WHERE $wanted
    GROUP BY call_id
)
