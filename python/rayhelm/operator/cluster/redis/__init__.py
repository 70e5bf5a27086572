"""Removes the keys that clusters have left in Redis."""
