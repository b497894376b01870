SELECT * FROM $calls ANTI JOIN $replaced USING (record_seq)
