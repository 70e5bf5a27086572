"""Today's images, built and loaded when a test first asks."""

import functools

from rayhelm_ci.image import ensure


@functools.cache
def image(which):
    """The name of `operator`, `ray`, `ray-old` (Ray 2.10 on Python 3.8) or `redis`."""
    return ensure(which)
