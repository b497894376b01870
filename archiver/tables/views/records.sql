WITH erased_hashes AS (
    SELECT unhex(unnest(record_hashes)) FROM $erasures UNION ALL SELECT unhex(unnest(record_hashes)) FROM $member_erasures
)
-- A stub that no erasure names has expired. Erasures are the shorter list.
SELECT kind, key, snapshot, body, subject, context, missing, erased, salt IS NULL AND NOT erased AS expired,
    observed_at, seq AS record_seq, replaces, lower(hex(hash)) AS record_hash
FROM (SELECT *, hash IN (FROM erased_hashes) AS erased FROM $records)
