SELECT body ->> 'hold' AS hold, subject AS call_id, stamp.observed_at, stamp.record_seq FROM source
