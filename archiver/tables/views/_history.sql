SELECT stored.*, stored.snapshot AS valid_from, replaced.snapshot AS valid_to
FROM $source AS stored
LEFT JOIN $replaced AS replaced USING (record_seq)
