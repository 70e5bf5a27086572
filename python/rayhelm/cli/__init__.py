"""The `rayhelm` command: one module for each subcommand."""
