"""The controller of RayRuns. It has one loop for each cluster's queue."""
