"""Builds packages once, and shares them through the head. It runs on Ray's own Python."""
