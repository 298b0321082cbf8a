"""The kinds that users declare. One model per kind validates it and describes it."""
