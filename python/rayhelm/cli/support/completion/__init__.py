"""What happens at a Tab. No command imports this, and no pod is given it."""
