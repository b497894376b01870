SELECT j.*, stamp.observed_at AS erased_at, stamp.snapshot AS after_snapshot, stamp.record_seq
FROM (
    SELECT stamp, from_json(body, '{
        "user_id": "TEXT", "erased_by": "TEXT", "login": "TEXT", "reason": "TEXT", "record_hashes": ["TEXT"],
        "record_ranges": [["BIGINT"]]
    }') AS j
    FROM source
)
