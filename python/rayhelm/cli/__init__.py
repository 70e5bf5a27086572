"""The `rayhelm` command."""
