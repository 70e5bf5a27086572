"""What is done to a service under load. Each case returns once the service is at rest again."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from rayhelm.api import labels
from rayhelm_ci import image
from rayhelm_ci.bench.serve.server import Server

# How long a bad upgrade is left in place. Our deadline for it is shorter.
_BAD_SECONDS, _BAD_DEADLINE_MINUTES = 40, 0.5
# Its first process alone cannot be signalled from inside, and ends with the others.
_KILL_ALL = "kill -KILL -1"


@dataclass(frozen=True)
class Case:
    replicas: int
    play: Callable[[Server], None]


def _names(server: Server, *roles: str) -> frozenset[str]:
    return frozenset(pod.name for pod in server.pods(*roles))


def _change_config(server: Server) -> None:
    server.change(greeting=f"{server.wish.greeting}!")
    server.await_rest()


def _change_image(server: Server, surge: int = 100, kills_operator: bool = False) -> None:
    old = _names(server, labels.HEAD, labels.WORKER)
    [other] = {server.lab.ray_image, image.ensure("ray-next")} - {server.wish.image}
    server.change(image=other, surge_percent=surge)
    if kills_operator:
        server.log.wait_for(lambda: _names(server, labels.WORKER) - old, "a new worker")
        server.kubectl("delete", "pod", "--selector", server.operator_selector, "--now")
    server.await_rest(without=old)


def _upgrade_badly(server: Server, **bad: str) -> None:
    good = server.wish
    server.change(**bad, deadline_minutes=_BAD_DEADLINE_MINUTES)
    # A window in which to count, since the peer never says that it has given up.
    time.sleep(_BAD_SECONDS)
    server.change(**vars(good))
    server.await_rest()


def _evict(server: Server) -> None:
    name = min(_names(server, labels.WORKER))
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
    path = f"/api/v1/namespaces/{server.namespace}/pods/{name}/eviction"
    server.kubectl("create", "--raw", path, "--filename=-", manifest=eviction)
    server.await_rest(without=frozenset([name]))


def _delete_head(server: Server) -> None:
    [name] = _names(server, labels.HEAD)
    server.kubectl("delete", "pod", name, "--wait=false")
    server.await_rest(without=frozenset([name]))


def _kill_worker(server: Server) -> None:
    name = min(_names(server, labels.WORKER))
    server.kubectl("exec", name, "--", "bash", "-c", f"(sleep 0.2; {_KILL_ALL}) &>/dev/null &")
    server.await_rest(without=frozenset([name]))


CASES = {
    "config": Case(1, _change_config),
    "image": Case(2, _change_image),
    "bad-image": Case(2, lambda server: _upgrade_badly(server, image="localhost/no-such-image:1")),
    "bad-import": Case(2, lambda server: _upgrade_badly(server, import_path="no_such_module:app")),
    "eviction": Case(2, _evict),
    "head-deleted": Case(2, _delete_head),
    "operator-killed": Case(2, lambda server: _change_image(server, kills_operator=True)),
    "worker-killed": Case(2, _kill_worker),
    "image-surge-25": Case(4, lambda server: _change_image(server, surge=25)),
}
