"""Why pods go: one file for each reason, listed in `reasons`, and one `arbiter`."""
