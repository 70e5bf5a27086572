# A head that takes no tasks, and 0 to 3 workers of 1 CPU and 1Gi.
image: rayproject/ray:2.61.0-py311
