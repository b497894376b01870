SELECT key AS name, kind = 'hold_release' AS is_release, j.*, stamp.observed_at, stamp.snapshot AS after_snapshot,
    stamp.record_seq
FROM (
    SELECT stamp, kind, key, from_json(body, '{
        "by": "TEXT", "login": "TEXT", "reason": "TEXT", "agent_ids": ["TEXT"], "since": "TIMESTAMPTZ",
        "until": "TIMESTAMPTZ", "named_calls": "BIGINT"
    }') AS j
    FROM source
)
