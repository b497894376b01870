SELECT expired_at, expired_by, login AS expired_by_login, keep, cutoff, calls AS expired_calls,
    list_sum([piece[2] - piece[1] FOR piece IN record_ranges])::BIGINT AS expired_records,
    coalesce(list_sum([run.rows FOR run IN test_runs]), 0)::BIGINT AS expired_rows,
    coalesce(list_sum([run.revisions FOR run IN test_runs]), 0)::BIGINT AS expired_revisions,
    list_sort(list_distinct([run.test_run_id FOR run IN test_runs])) AS test_run_ids, held_calls, after_snapshot, expired_at AS observed_at, record_seq
FROM $expiries
