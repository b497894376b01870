SELECT key AS call_id, TRY_CAST(body ->> 'created_at' AS TIMESTAMPTZ) AS created_at, stamp.* EXCLUDE (missing_since)
FROM source
