SELECT * FROM $snapshots
