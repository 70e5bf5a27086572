"""Cheapest bin packing in several dimensions, on counts. It knows nothing of Ray.

The planner has its own solver because HiGHS and NumPy would add about 30 MiB to an idle operator,
and half a second of imports to its first launch.
"""

from rayhelm.planner.solver.batches import Packing, pack
from rayhelm.planner.solver.problem import Bin, Item, Needs, most

__all__ = ["Bin", "Item", "Needs", "Packing", "most", "pack"]
