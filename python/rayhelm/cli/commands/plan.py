"""`rayhelm plan`: what an empty cluster would launch for some demand, and why."""

import argparse
import json
import sys
from collections import Counter
from collections.abc import Iterator
from typing import Any

from rayhelm.api.cluster import Cluster
from rayhelm.api.demand import STRATEGIES
from rayhelm.api.labels import HOST_GROUP
from rayhelm.api.minimums import during
from rayhelm.api.quantity import parse_quantity
from rayhelm.cli.support.file_arguments import add_files_argument
from rayhelm.errors import RayhelmError
from rayhelm.planner import (
    Demand,
    Gang,
    LabelRule,
    Node,
    NodeState,
    Plan,
    Shape,
    Unmet,
    node_types,
    plan,
    why_not,
    with_spares,
)
from rayhelm.sdk.files import DEFAULT_RELEASE, load

# Errors that would stop an install, and change no plan.
_NO_BEARING = {
    "placeholder",
    "bad-image",
    "ray-too-old",
    "version-mismatch",
    "head-too-small",
    "replica-too-large",
    "too-many-replicas",
}
_MOST_TASKS = 10**9
_MOST_BUNDLES = 100_000
_EXAMPLE = "70:CPU=1,memory=2G"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_files_argument(parser)
    parser.add_argument(
        "--demand",
        metavar="COUNT:SHAPE",
        type=_tasks,
        action="append",
        default=[],
        help=f"tasks or actors, such as {_EXAMPLE}; @key=value or @key=!value selects by label",
    )
    parser.add_argument(
        "--group",
        metavar="STRATEGY:COUNT:SHAPE",
        type=_group,
        action="append",
        default=[],
        help="a placement group of like bundles, such as STRICT_SPREAD:3:CPU=1; "
        f"a last @{HOST_GROUP} keeps them within one group of hosts",
    )
    parser.add_argument(
        "--schedule",
        metavar="NAME",
        action="append",
        default=[],
        help="plan for the hours of this schedule; by default none is in force",
    )
    parser.add_argument("--cluster", metavar="NAME", help="which one, if the files have several")
    parser.add_argument(
        "-o", "--output", choices=["text", "json"], default="text", help="text by default"
    )


def run(args: argparse.Namespace) -> int:
    cluster = _cluster(args.files, args.cluster)
    if unknown := [name for name in args.schedule if name not in cluster.spec.schedules]:
        known = ", ".join(cluster.spec.schedules) or "none"
        raise RayhelmError(
            f"--schedule: there is no {unknown[0]}. The cluster's schedules: {known}."
        )
    cluster = during(cluster, args.schedule)
    tasks: Counter[Shape] = Counter()
    for count, shape in args.demand:
        tasks[shape] += count
    gangs = (Gang.placement_group(str(n), *group) for n, group in enumerate(args.group))
    demand = Demand(+tasks, tuple(gangs))
    head = cluster.head
    room = {**head.ray_resources, "node:__internal_head__": 1.0}
    nodes = [Node("head", head.name, NodeState.JOINED, room, room, head.ray_labels, is_head=True)]
    types, limit = node_types(cluster), cluster.spec.max_workers
    max_cost = cluster.spec.max_cost
    for_work = plan(types, nodes, demand, limit, max_cost)
    result = with_spares(types, nodes, demand, limit, max_cost, for_work)
    losers = why_not(types, nodes, demand, limit, for_work, max_cost)
    losers = {name: why for name, why in losers.items() if name not in result.launch}
    if args.output == "json":
        print(json.dumps(_as_json(result, losers), indent=2))
    else:
        print("\n".join(_as_text(cluster, result, losers)))
    return 0


def _cluster(files: list[str], name: str | None) -> Cluster:
    checked = load(files, DEFAULT_RELEASE, lenient=_NO_BEARING)
    if errors := [finding for finding in checked.findings if finding.is_error]:
        print(*errors, sep="\n", file=sys.stderr)
        raise RayhelmError("Nothing was planned. Fix the errors above.")
    names = ", ".join(cluster.name for cluster in checked.clusters)
    matching = [cluster for cluster in checked.clusters if name in (None, cluster.name)]
    if not checked.clusters:
        raise RayhelmError("These files describe no cluster. Pass the values that have podTypes.")
    if len(matching) != 1:
        raise RayhelmError(f"Choose a cluster with --cluster. The files describe: {names}.")
    return matching[0]


def _tasks(text: str) -> tuple[int, Shape]:
    count, colon, asked = text.partition(":")
    if not (colon and count.strip().isdecimal() and len(count) < 20 and int(count) <= _MOST_TASKS):
        raise argparse.ArgumentTypeError(
            f"{text!r} must start with a count of at most {_MOST_TASKS:,} and a colon, "
            f"as in {_EXAMPLE}"
        )
    resources: dict[str, float] = {}
    rules = []
    for part in filter(None, map(str.strip, asked.split(","))):
        name, equals, value = map(str.strip, part.partition("="))
        if not (equals and name.lstrip("@")):
            raise argparse.ArgumentTypeError(f"{part!r} must be NAME=AMOUNT, as in {_EXAMPLE}")
        if name.startswith("@"):
            rules.append(LabelRule(name[1:], (value.removeprefix("!"),), value.startswith("!")))
        elif name in resources:
            raise argparse.ArgumentTypeError(f"{text!r} names {name} twice; keep one")
        else:
            resources[name] = _amount(name, value)
    return int(count), Shape.of(resources, [rules])


def _amount(name: str, text: str) -> float:
    try:
        amount = float(parse_quantity(text))
    except ValueError:
        amount = -1
    if amount < 0:
        message = f"{name} is {text!r}; write an amount of 0 or more, such as 0.5, 2G or 4Gi"
        raise argparse.ArgumentTypeError(message)
    return amount


def _group(text: str) -> tuple[str, list[Shape], str]:
    strategy, _, rest = text.partition(":")
    if strategy.upper() not in STRATEGIES:
        raise argparse.ArgumentTypeError(f"{text!r} must start with one of {', '.join(STRATEGIES)}")
    bundles, at, locality = rest.rpartition("@")
    if not at or "=" in locality or "," in locality:
        bundles, locality = rest, ""
    count, shape = _tasks(bundles)
    if not 1 <= count <= _MOST_BUNDLES:
        raise argparse.ArgumentTypeError(f"{text!r} must have 1 to {_MOST_BUNDLES:,} bundles")
    return strategy.upper(), [shape] * count, locality.strip()


def _as_json(result: Plan, losers: dict[str, str]) -> dict[str, Any]:
    def entries(unmet: list[Unmet]) -> list[dict[str, Any]]:
        return [{"demand": str(u.demand), "count": u.count, "reason": u.reason} for u in unmet]

    return {
        "launch": result.launch,
        "cost": result.cost,
        "infeasible": entries(result.infeasible),
        "held": entries(result.held),
        "reasons": result.reasons | losers,
    }


def _as_text(cluster: Cluster, result: Plan, losers: dict[str, str]) -> Iterator[str]:
    width = max(map(len, cluster.workers), default=0)
    yield f"Launch, at a cost of {result.cost:g}:" if result.launch else "Launch nothing."
    for name, count in result.launch.items():
        each = cluster.workers[name].cost
        yield f"  {name:{width}}  {count} at {each:g}  {result.reasons[name]}"
    sections = {
        "Not launched:": [f"{name:{width}}  {reason}" for name, reason in losers.items()],
        "Held back:": [str(unmet) for unmet in result.held],
        "Infeasible:": [str(unmet) for unmet in result.infeasible],
    }
    for title, lines in sections.items():
        if lines:
            yield from ("", title, *(f"  {line}" for line in lines))
