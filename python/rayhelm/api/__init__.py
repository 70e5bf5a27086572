"""What users write: parsed, defaulted and checked. No I/O."""
