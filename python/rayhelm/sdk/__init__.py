"""All that touches a live cluster for a user."""
