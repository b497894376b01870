WITH events AS (
    SELECT 'erasure' AS cause, erased_at AS destroyed_at, after_snapshot, record_seq, record_ranges FROM $erasures
    UNION ALL
    SELECT 'member_erasure', erased_at, after_snapshot, record_seq, record_ranges FROM $member_erasures
    UNION ALL
    SELECT 'expiry', expired_at, after_snapshot, record_seq, record_ranges FROM $expiries
), pieces AS (
    SELECT cause, destroyed_at, after_snapshot, record_seq AS event_seq, unnest(record_ranges) AS piece FROM events
)
SELECT unnest(range(piece[1], piece[2])) AS record_seq, cause, destroyed_at, after_snapshot, event_seq,
    destroyed_at AS observed_at
FROM pieces
