-- In a database that publishes all its tables, PostgreSQL refuses to update or delete the rows of one without.
ALTER TABLE batch_change_log REPLICA IDENTITY FULL;
ALTER TABLE change_positions REPLICA IDENTITY FULL;
ALTER TABLE dead_records REPLICA IDENTITY FULL;
ALTER TABLE request_log REPLICA IDENTITY FULL;
ALTER TABLE tallies REPLICA IDENTITY FULL;
ALTER TABLE throughput REPLICA IDENTITY FULL;
