SELECT erased_at AS time, after_snapshot AS snapshot, * FROM erasures WHERE call_digest = $digest
