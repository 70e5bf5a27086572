"""The first process of Ray's container. `start.sh` finds it a Python, and `main` is its story."""
