SELECT kind, key, snapshot, body, subject, context, missing, salt IS NULL AS erased, observed_at, seq AS record_seq,
    replaces, lower(hex(hash)) AS record_hash
FROM $records
