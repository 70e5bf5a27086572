"""Tells a decision as the status of a RayCluster."""
