SELECT disposition_id, disposition_key, agent_id, version_number, value_id, value_key, value_label,
    CASE
        WHEN value IS NULL OR value::TEXT = 'null' THEN NULL
        WHEN starts_with(value, '"') THEN 'string'
        WHEN value::TEXT IN ('true', 'false') THEN 'boolean'
        WHEN starts_with(value, '[') THEN 'array'
        WHEN starts_with(value, '{') THEN 'object'
        WHEN regexp_full_match(value, '-?[0-9]{16,}') THEN 'too long for a double'
        ELSE 'number'
    END AS shape,
    snapshot, min(record_seq) AS record_seq
FROM source
GROUP BY ALL
ORDER BY record_seq, value_id, shape
