"""Keeps each Subscription true in its broker, for the operator and for `headrace run`."""
