SELECT user_id, erased_at, erased_by, login AS erased_by_login, reason, len(record_hashes) AS erased_records,
    after_snapshot, erased_at AS observed_at, record_seq
FROM $member_erasures
