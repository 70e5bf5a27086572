"""A Ray driver. It runs in a head pod, and answers each line of input with one of JSON."""

import json
import logging
import sys
import time
from pathlib import Path

import ray

_BATCH = 200


@ray.remote(num_cpus=1)
def nothing() -> None:
    return None


def first_result() -> dict[str, float]:
    submitted = time.time()
    ray.get(nothing.remote(), timeout=240)
    return {"submitted": submitted, "finished": time.time()}


def throughput(seconds: float) -> dict[str, float]:
    began, done = time.monotonic(), 0
    while time.monotonic() - began < seconds:
        done += len(ray.get([nothing.remote() for _ in range(_BATCH)], timeout=240))
    return {"tasks_per_second": done / (time.monotonic() - began)}


def live_workers() -> dict[str, float]:
    return {"count": sum(node["Alive"] for node in ray.nodes()) - 1}  # type: ignore[no-untyped-call]


def main() -> None:
    # `ray start` writes this last, which is sooner than any readiness probe could tell.
    while not Path("/tmp/ray/ray_current_cluster").exists():
        time.sleep(0.05)
    ray.init(address="auto", logging_level=logging.ERROR, log_to_driver=False)
    for line in sys.stdin:
        name, *arguments = json.loads(line)
        print("\nanswer:", json.dumps(globals()[name](*arguments)), flush=True)


if __name__ == "__main__":
    main()
