"""What a Job's pod and the command share: following a run, and packing its files.

A *run* is one RayRun. Each of its *attempts* is one job in Ray.
"""
