"""Runs Routes over batches of messages. No I/O and no clock: time arrives with the messages."""
