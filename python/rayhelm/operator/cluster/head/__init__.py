"""The one head: starting it, trying the next, and replacing it."""
