"""`ci/bench simulate` starts this, with FIRST COUNT PROCESSES and perhaps a mode."""

import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from simulation import machine_seeds, replica_seeds, run_seeds, service_seeds, tls_seeds
from simulation import seeds as cluster_seeds
from simulation.regressions import REGRESSIONS, put_back


def failure_of(seed, story=cluster_seeds.play):
    try:
        story(seed)
    except AssertionError as error:
        return f"Seed {seed}: {str(error).splitlines()[0][:300]}"
    return None


def first_failure(seeds, regression):
    with put_back(regression):
        return next(filter(None, map(failure_of, seeds)), None)


def play_all(pool, seeds, story):
    failed = 0
    for failure in filter(None, pool.map(partial(failure_of, story=story), seeds, chunksize=20)):
        failed += 1
        print(failure, flush=True)
    print(f"{len(seeds) - failed} of {len(seeds)} seeds pass.")
    return failed


def hunt_regressions(pool, seeds):
    found = list(pool.map(partial(first_failure, seeds), REGRESSIONS))
    for name, failure in zip(REGRESSIONS, found, strict=True):
        print(f"{name}\n    {failure or 'Not found.'}")
    print(f"{len(seeds)} seeds find {sum(map(bool, found))} of {len(found)} mistakes.")
    return found.count(None)


def main(first, count, processes, mode=None):
    seeds, began, failed = range(int(first), int(first) + int(count)), time.monotonic(), 0
    with ProcessPoolExecutor(int(processes)) as pool:
        if mode == "regressions":
            failed = hunt_regressions(pool, cluster_seeds.SEEDS_OF_CI)
        else:
            stories = {
                "services": service_seeds,
                "replicas": replica_seeds,
                "tls": tls_seeds,
                "runs": run_seeds,
                "machines": machine_seeds,
            }
            failed = play_all(pool, seeds, stories.get(mode, cluster_seeds).play)
    print(f"It took {time.monotonic() - began:.0f} s.")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
