"""Helpers for the tests that need the local cluster."""
