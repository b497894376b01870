SELECT key AS call_id, TRY_CAST(body ->> 'created_at' AS TIMESTAMPTZ) AS created_at,
    coalesce(body ->> 'channel', 'voice') AS channel, stamp.* EXCLUDE (missing_since)
FROM source
