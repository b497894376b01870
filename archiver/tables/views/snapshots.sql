SELECT * EXCLUDE (watched_agents, unfinished_agents, only_dispositions, calls_since, backlog) FROM $snapshots
