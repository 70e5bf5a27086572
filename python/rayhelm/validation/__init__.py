"""Reads what users wrote, and finds their mistakes. No I/O."""
