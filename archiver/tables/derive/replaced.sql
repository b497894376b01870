SELECT replaces AS record_seq, stamp.snapshot FROM source WHERE replaces IS NOT NULL
