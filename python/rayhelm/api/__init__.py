"""What users write and read: the kinds, the values and their defaults. No I/O."""
