"""Each client knows its server, and none of our policy."""
