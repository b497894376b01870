SELECT stamp.observed_at AS expired_at, j.*, stamp.snapshot AS after_snapshot, stamp.record_seq
FROM (
    SELECT stamp, from_json(body, '{
        "expired_by": "TEXT", "login": "TEXT", "keep": "TEXT", "cutoff": "TIMESTAMPTZ", "calls": "BIGINT",
        "held_calls": "BIGINT", "record_ranges": [["BIGINT"]],
        "test_runs": [{"test_run_id": "TEXT", "snapshot": "BIGINT", "rows": "BIGINT", "revisions": "BIGINT"}]
    }') AS j
    FROM source
)
