import argparse
import os
import statistics
import sys

from soak.machines import MachineSoak
from soak.run import Soak
from support.machines import Machines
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


def on_pods(namespace, args):
    soak = Soak(namespace, args.seed)
    soak.run(args.minutes)
    report(soak)
    print(soak.check_memory())
    soak.check_nothing_leaks()


def on_nodes(namespace, args):
    with Machines() as machines:
        soak = MachineSoak(namespace, machines, args.seed)
        soak.run(args.minutes)
        print("\n| Fault | Count | Requests | Failed |\n|---|---|---|---|")
        for name, count in sorted(soak.faults.items()):
            print(f"| {name} | {count} | {soak.requests[name]} | {soak.failed[name]} |")
        print(f"\nEach record is true: {dict(soak.check_records())}.")
        print(f"All {soak.check_schedule()} Jobs of the schedule completed.")
        soak.check_nothing_leaks()
        print(f"{soak.check_requests()} later requests followed a hung connection to a dead pod.")


def main():
    parser = argparse.ArgumentParser(prog="ci/bench soak")
    parser.add_argument("minutes", type=float)
    parser.add_argument("seed", type=int)
    parser.add_argument("--nodes", action="store_true")
    args = parser.parse_args()
    if "RAYHELM_LOCAL_CLUSTER" not in os.environ:
        sys.exit("The soak runs only on the local cluster: use `ci/bench soak`.")
    kubectl("apply", "--server-side", "--force-conflicts", "--filename", CHART / "crds")
    with Namespace("soak") as namespace:
        try:
            (on_nodes if args.nodes else on_pods)(namespace, args)
        except AssertionError:
            print(f"\n{namespace.describe()}")
            raise
    print("The uninstall left nothing.")


main()
