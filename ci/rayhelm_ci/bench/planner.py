"""The planner's CPU time and cost beside Ray's scheduler, and how its time grows."""

import argparse
import gc
import importlib
import logging
import random
import statistics
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from rayhelm.planner import Demand, Node, NodeState, NodeType, Shape, node_types, plan, why_not
from rayhelm.sdk.files import load
from rayhelm_ci.common import ROOT, ScriptError

TARGET_SPEEDUP = 50
TARGET_SECONDS = 2
FIVE_TYPES = ROOT / "tests" / "cases" / "five-pod-types.raycluster.yaml"
NO_LIMIT = 1_000_000

Launch = Mapping[str, int]


@dataclass(frozen=True)
class Case:
    title: str
    types: Sequence[NodeType]
    tasks: Mapping[Shape, int]
    nodes: Sequence[Node] = ()
    is_explained: bool = False
    """With a reason for each type that lost, as `rayhelm plan` gives."""

    def cost(self, launch: Launch) -> float:
        return sum(each.cost * launch.get(each.name, 0) for each in self.types)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--repeats", type=int, default=5, help="runs of each; 5 by default")
    parser.add_argument(
        "--tiny", action="store_true", help="a hundredth of the size, with no verdict on speed"
    )


def run(args: argparse.Namespace) -> int:
    if args.repeats < 1:
        raise ScriptError("--repeats must be 1 or more.")
    scale = 0.01 if args.tiny else 1
    five = [replace(each, max_workers=NO_LIMIT) for each in _five_types()]
    missed = False
    print(f"CPU time: median (least to most) of {args.repeats} interleaved runs.\n")
    print("| Case | rayhelm | Ray | Times faster | Cost | Ray's cost |\n" + "|---" * 6 + "|")
    for case in (_one_shape(scale), _mixed(five, 10_000 * scale)):
        (own, own_times), (rays, ray_times) = _measure([_ours(case), _rays(case)], args.repeats)
        speedup = statistics.median(ray_times) / statistics.median(own_times)
        cells = f"{_shown(own_times)} | {_shown(ray_times)} | {speedup:,.0f}"
        print(f"| {case.title} | {cells} | {case.cost(own):,.1f} | {case.cost(rays):,.1f} |")
        missed |= case.cost(own) > case.cost(rays) + 1e-6
        missed |= speedup < TARGET_SPEEDUP and not args.tiny

    print("\n| Growth | rayhelm |\n|---|---|")
    cases = [*_growth(five, scale), *_hard(five, scale)]
    results = _measure([_ours(case) for case in cases], args.repeats)
    for case, (_, times) in zip(cases, results, strict=True):
        print(f"| {case.title} | {_shown(times)} |")
        missed |= statistics.median(times) >= TARGET_SECONDS and not args.tiny
    if missed:
        print(f"\nMissed: the target is {TARGET_SPEEDUP} times faster, at no higher cost,", end=" ")
        print(f"and every case in under {TARGET_SECONDS} s.")
    return int(missed)


def _five_types() -> list[NodeType]:
    return node_types(load([str(FIVE_TYPES)], lenient={"placeholder"}).clusters[0])


def _one_shape(scale: float) -> Case:
    workers = round(800 * scale)
    worker = NodeType("worker", {"CPU": 62}, cost=62, max_workers=workers)
    title = f"{62 * workers:,} tasks onto {workers:,} workers of 62 CPUs"
    return Case(title, [worker], {Shape.of({"CPU": 1}): 62 * workers})


def _mixed(types: Sequence[NodeType], count: float) -> Case:
    shares = {
        Shape.of({"CPU": 1}): 0.7,
        Shape.of({"CPU": 2, "memory": 8e9}): 0.29,
        Shape.of({"CPU": 1, "GPU": 1}): 0.01,
    }
    tasks = {shape: round(count * share) for shape, share in shares.items()}
    return Case(f"{count:,.0f} tasks of 3 shapes, five types", types, tasks)


def _growth(types: Sequence[NodeType], scale: float) -> list[Case]:
    rng = random.Random(0)
    count = round(10_000 * scale)
    base = _mixed(types, count)
    cases = [base, _mixed(types, 10 * count), _one_shape(scale), _one_shape(10 * scale)]
    for shapes in (30, 300) if scale == 1 else (30,):
        tasks = _shapes(shapes, count // shapes, rng)
        cases.append(Case(f"{sum(tasks.values()):,} tasks of {shapes} shapes", types, tasks))
    for running in (round(800 * scale), round(8000 * scale)):
        nodes = [_busy(f"node-{number}", rng.choice(types), rng) for number in range(running)]
        cases.append(Case(f"{base.title}, {running:,} busy nodes", types, base.tasks, nodes))
    return [*cases, Case(f"No demand, {len(nodes):,} busy nodes", types, {}, nodes)]


def _hard(five: Sequence[NodeType], scale: float) -> list[Case]:
    rng = random.Random(0)
    shapes, running, ranks, kinds = (max(2, round(n * scale)) for n in (1000, 800, 300, 100))
    nodes = [_busy(f"node-{number}", rng.choice(five), rng) for number in range(running)]
    ranked = [replace(_sized(n, rng), priority=n, max_workers=2) for n in range(ranks)]
    # So much work that it reaches the lowest priorities.
    cpus = sum(each.resources["CPU"] * each.max_workers for each in ranked)
    spilling = {Shape.of({"CPU": n}): int(0.3 * cpus / n) for n in (0.5, 1, 2)}
    return [
        Case(f"{shapes:,} shapes, {running} busy nodes", five, _shapes(shapes, 10, rng), nodes),
        Case(f"{ranks} priorities, nine tenths of them used", ranked, spilling),
        Case(
            f"`rayhelm plan` with {kinds} types and 5 shapes",
            [_sized(number, rng) for number in range(kinds)],
            _shapes(5, 100, rng),
            is_explained=True,
        ),
    ]


def _shapes(shapes: int, count: int, rng: random.Random) -> dict[Shape, int]:
    sizes = rng.sample(range(10**8, 16 * 10**9, 10**7), shapes)
    return {Shape.of({"CPU": rng.choice([0.5, 1, 2, 4]), "memory": n}): count for n in sizes}


def _sized(number: int, rng: random.Random) -> NodeType:
    cpus = rng.choice([4, 8, 16, 32, 64])
    memory = cpus * rng.choice([4, 6, 8])
    cost = round((cpus + memory / 8) * rng.uniform(0.9, 1.1), 3)
    resources = {"CPU": cpus, "memory": memory * 10**9}
    return NodeType(f"type-{number}", resources, cost=cost, max_workers=NO_LIMIT)


def _busy(name: str, kind: NodeType, rng: random.Random) -> Node:
    free = {"CPU": rng.choice([0, 0, 0, 1, 2]), "memory": rng.uniform(0, kind.resources["memory"])}
    return Node(name, kind.name, NodeState.JOINED, kind.resources, free, busy=True)


def _ours(case: Case) -> Callable[[], Launch]:
    def once() -> Launch:
        result = plan(case.types, case.nodes, Demand(case.tasks), None)
        if result.held or result.infeasible:
            raise ScriptError(f"The plan does not hold all of: {case.title}")
        if case.is_explained:
            why_not(case.types, case.nodes, Demand(case.tasks), None, result)
        return result.launch

    return once


def _rays(case: Case) -> Callable[[], Launch]:
    # Imported by name, so that mypy does not read all of Ray.
    scheduler = importlib.import_module("ray.autoscaler.v2.scheduler")
    logging.getLogger("ray").setLevel(logging.ERROR)
    request = scheduler.SchedulingRequest(
        disable_launch_config_check=True,
        node_type_configs={
            each.name: scheduler.NodeTypeConfig(
                each.name, 0, each.max_workers, resources=dict(each.resources)
            )
            for each in case.types
        },
        resource_requests=[
            scheduler.ResourceRequestByCount(
                request={"resources_bundle": dict(shape.resources)}, count=count
            )
            for shape, count in case.tasks.items()
        ],
    )

    def once() -> Launch:
        reply = scheduler.ResourceDemandScheduler().schedule(request)
        if reply.infeasible_resource_requests:
            raise ScriptError(f"Ray's plan does not hold all of: {case.title}")
        launch: Counter[str] = Counter()
        for entry in reply.to_launch:
            launch[entry.instance_type] += entry.count
        return launch

    return once


def _measure(
    planners: Sequence[Callable[[], Launch]], repeats: int
) -> list[tuple[Launch, list[float]]]:
    launches: dict[int, Launch] = {}
    times: list[list[float]] = [[] for _ in planners]
    for _ in range(repeats):
        for index, planner in enumerate(planners):
            gc.collect()  # So that none pays for another's garbage.
            started = time.process_time()
            launches[index] = planner()
            times[index].append(time.process_time() - started)
    return list(zip(launches.values(), times, strict=True))


def _shown(seconds: Sequence[float]) -> str:
    middle = statistics.median(seconds)
    unit, factor = ("s", 1) if middle >= 1 else ("ms", 1000)
    least, usual, most = (round(x * factor, 1) for x in (min(seconds), middle, max(seconds)))
    return f"{usual} {unit} ({least} to {most})"
