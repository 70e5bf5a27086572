import argparse
import os
import statistics
import sys

from soak.run import Soak
from support.namespace import Namespace
from support.release import CHART
from support.shell import kubectl


def report(soak):
    print("\n| Fault | Count | Median recovery (s) | Longest (s) |\n|---|---|---|---|")
    for name, seconds in sorted(soak.recoveries.items()):
        median = statistics.median(seconds)
        print(f"| {name} | {len(seconds)} | {median:.0f} | {max(seconds):.0f} |")
    history = soak.namespace.history
    print(f"\n{soak.results} results in {soak.minute:.1f} minutes, all right.")
    print(*(f"{name}: {line}" for name, line in sorted(soak.scenes)), sep="\n")
    peak = history.most_at_once(role="worker")
    print(f"{len(history.created())} Ray pods, and at most {peak} workers at once.")


def main():
    parser = argparse.ArgumentParser(prog="ci/bench soak")
    parser.add_argument("minutes", type=float)
    parser.add_argument("seed", type=int)
    args = parser.parse_args()
    if "RAYHELM_LOCAL_CLUSTER" not in os.environ:
        sys.exit("The soak runs only on the local cluster: use `ci/bench soak`.")
    kubectl("apply", "--server-side", "--force-conflicts", "--filename", CHART / "crds")
    with Namespace("soak") as namespace:
        try:
            soak = Soak(namespace, args.seed)
            soak.run(args.minutes)
            report(soak)
            print(soak.check_memory())
            soak.check_nothing_leaks()
        except AssertionError:
            print(f"\n{namespace.describe()}")
            raise
    print("The workers went back to zero, and the uninstall left nothing.")


main()
