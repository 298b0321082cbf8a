"""Reconciles Headrace's resources in a Kubernetes namespace."""
