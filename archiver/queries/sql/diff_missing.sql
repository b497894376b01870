SELECT thing, id, within, snapshot, count(*) OVER () AS total FROM steps WHERE change = 'missing'
ORDER BY record_seq LIMIT $limit
