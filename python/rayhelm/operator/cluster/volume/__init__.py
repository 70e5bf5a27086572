"""Keeps the claim of `faultTolerance.volume`."""
