SELECT replaces AS record_seq, stamp.snapshot FROM source
