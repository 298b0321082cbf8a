"""The production bus, on Apache Kafka."""
