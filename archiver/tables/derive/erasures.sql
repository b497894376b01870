SELECT key AS call_digest, stamp.observed_at AS erased_at, j.*, stamp.snapshot AS after_snapshot, stamp.record_seq
FROM (
    SELECT stamp, key, from_json(body, '{
        "erased_by": "TEXT", "login": "TEXT", "reason": "TEXT", "record_hashes": ["TEXT"], "record_ranges": [["BIGINT"]],
        "rows": [{"test_run_id": "TEXT", "snapshot": "BIGINT", "missing": "BOOLEAN"}],
        "revisions": [{
            "test_run_id": "TEXT", "agent_id": "TEXT", "disposition_id": "TEXT", "revision": "BIGINT",
            "created_at": "TIMESTAMPTZ", "snapshot": "BIGINT", "record_hash": "TEXT", "missing": "BOOLEAN"
        }]
    }') AS j
    FROM source
)
