"""The rules, a topic a module. Each yields findings; none raises, and none stops another."""
