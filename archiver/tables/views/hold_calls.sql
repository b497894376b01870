SELECT c.hold, c.call_id, h.in_force, c.observed_at, c.record_seq
FROM $hold_calls AS c
JOIN holds AS h ON h.name = c.hold
