"""Arguments and screens."""
