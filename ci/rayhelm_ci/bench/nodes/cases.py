"""Each case puts the contenders on three nodes, powers one off, and times all of them at once."""

import contextlib
import math
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

from rayhelm.api import labels
from rayhelm_ci.bench.operator.contenders import Contender, Ours
from rayhelm_ci.bench.operator.lab import WAIT_SECONDS, Lab, wait_until
from rayhelm_ci.bench.operator.peer import Peer
from rayhelm_ci.bench.serve.kuberay import KubeRay
from rayhelm_ci.bench.serve.ours import Rayhelm
from rayhelm_ci.bench.serve.server import Server
from rayhelm_ci.common import ScriptError
from rayhelm_ci.nodes import Node, all_nodes, only_on

C = TypeVar("C", bound=Contender)
# Requests are counted for this long from the power-off.
_SERVE_SECONDS = 120


def lose_head(lab: Lab, case: str, *, with_operator: bool) -> None:
    doomed, *others = all_nodes()[:3]
    with _clusters(lab, doomed, most_workers=1) as contenders:
        only_on(others[0])
        for each in contenders:
            if not with_operator:
                each.restart_operator()
            each.connect().call("first_result")
            each.give_up_head()

        def recover(each: Contender, began: float) -> None:
            finished = _unless_it_takes_too_long(lambda: each.connect().call("first_result"))
            lab.record(
                f"{case}: next result", each.name, finished.get("finished", math.inf) - began
            )

        only_on(*others)
        _power_off(lab, case, doomed, contenders, recover)


def lose_worker(lab: Lab, case: str) -> None:
    """One of two that are both allowed and busy."""
    safe, doomed, spare = all_nodes()[:3]
    with _clusters(lab, safe, most_workers=2) as contenders:
        drivers = {each: each.connect() for each in contenders}
        for node, tasks, workers in ((safe, 1, 1), (doomed, 6, 2)):
            only_on(node)
            for driver in drivers.values():
                driver.call("keep_busy", tasks, workers)

        def recover(each: Contender, began: float) -> None:
            ask = drivers[each].call
            steps = {
                "next worker joined": partial(ask, "await_workers", 3),
                "its first result": partial(ask, "keep_busy", 6, 3),
                "all tasks done": partial(ask, "finish_tasks"),
            }
            answer: dict[str, float] = {"finished": began}
            for figure, call in steps.items():
                # A driver that has run out of time has ended.
                answer = answer and _unless_it_takes_too_long(call)
                lab.record(f"{case}: {figure}", each.name, answer.get("finished", math.inf) - began)

        only_on(safe, spare)
        _power_off(lab, case, doomed, contenders, recover)


def lose_replica(lab: Lab, case: str) -> None:
    """One of two, each on a node of its own."""
    safe, doomed, spare, steady = all_nodes()[:4]
    with contextlib.ExitStack() as stack:
        peers = [KubeRay(lab, lab.peer)] if lab.peer else []
        servers: list[Server] = [stack.enter_context(each) for each in (Rayhelm(lab), *peers)]
        only_on(safe)
        for server in servers:
            server.start(load_node=steady.name)
        only_on(doomed)
        for server in servers:
            server.change(replicas=2)
            server.await_rest()

        def count(server: Server, began: float) -> None:
            old = {pod.name for pod in server.pods(labels.WORKER)}
            # A window in which to count, since the peer may never come to rest.
            time.sleep(_SERVE_SECONDS)
            requests = server.requests_between(began - 1, began + _SERVE_SECONDS)
            failed = [each.began for each in requests if each.error]
            for each in [each for each in requests if each.error][-3:]:
                print(f"    {server.name} at {each.began - began:.0f} s: {each}")
            new = (x.began for x in requests if x.answer and x.answer.split()[-1] not in old)
            lab.record(f"{case}: requests", server.name, len(requests))
            lab.record(f"{case}: requests that failed", server.name, len(failed))
            lab.record(f"{case}: last that failed", server.name, max(failed, default=began) - began)
            with contextlib.suppress(ValueError):
                lab.record(f"{case}: replica back", server.name, min(new) - began)

        only_on(safe, spare)
        _power_off(lab, case, doomed, servers, count)


@contextlib.contextmanager
def _clusters(lab: Lab, node: Node, most_workers: int) -> Iterator[list[Contender]]:
    """With their heads and their operators on that node."""
    only_on(node)
    with contextlib.ExitStack() as stack:
        kinds: list[Callable[..., Contender]] = [Ours, Peer] if lab.peer else [Ours]
        contenders = [stack.enter_context(kind(lab, most_workers=most_workers)) for kind in kinds]
        for each in contenders:
            each.install()
            each.head()
        yield contenders


def _power_off(
    lab: Lab, case: str, node: Node, contenders: Sequence[C], measure: Callable[[C, float], None]
) -> None:
    began = time.time()
    node.power_off()
    try:
        with ThreadPoolExecutor() as pool:
            measures = [pool.submit(measure, each, began) for each in contenders]
            wait_until(lambda: not node.is_ready(), "Kubernetes to notice", interval=0.5)
            lab.record(f"{case}: node marked", "Kubernetes", time.time() - began)
            for each in measures:
                each.result()
    finally:
        node.power_on()


def _unless_it_takes_too_long(call: Callable[[], dict[str, float]]) -> dict[str, float]:
    began = time.monotonic()
    try:
        return call()
    except ScriptError:
        if time.monotonic() - began < WAIT_SECONDS:
            raise
        return {}


CASES: dict[str, Callable[[Lab, str], None]] = {
    "head": partial(lose_head, with_operator=False),
    "head-and-operator": partial(lose_head, with_operator=True),
    "worker": lose_worker,
    "serve": lose_replica,
}
