"""The durable log: one protocol, on Kafka or on SQLite."""
