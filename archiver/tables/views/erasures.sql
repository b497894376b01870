SELECT erased_at, erased_by, login AS erased_by_login, reason, len(record_hashes) AS erased_records,
    len("rows") AS erased_rows, len(revisions) AS erased_revisions,
    list_sort(list_distinct([r.test_run_id FOR r IN "rows"])) AS test_run_ids, record_hashes, call_digest, after_snapshot,
    erased_at AS observed_at, record_seq
FROM $erasures
