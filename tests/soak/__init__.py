"""`ci/bench soak`: checked work on a real cluster, under seeded random faults and upgrades."""
