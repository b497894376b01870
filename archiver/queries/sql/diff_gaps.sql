SELECT observed_at AS time, *, count(*) OVER () AS total FROM gaps WHERE snapshot > $after ORDER BY record_seq LIMIT $limit
