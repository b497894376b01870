SELECT name, released.name IS NULL AS in_force, placed.reason, placed.observed_at AS placed_at, placed.by AS placed_by,
    placed.login AS placed_by_login, placed.agent_ids, placed.since, placed.until, placed.named_calls,
    released.observed_at AS released_at, released.by AS released_by, released.login AS released_by_login,
    released.reason AS release_reason, placed.after_snapshot, placed.observed_at, placed.record_seq
FROM (FROM $holds WHERE NOT is_release) AS placed
LEFT JOIN (FROM $holds WHERE is_release) AS released USING (name)
