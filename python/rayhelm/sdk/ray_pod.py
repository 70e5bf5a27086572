"""A head or a worker in which the user wants to run something, with their own rights."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from rayhelm.api import labels
from rayhelm.clients.kube import PODS, Json, label
from rayhelm.clients.kube.pod_command import PodCommand
from rayhelm.errors import NotFound, Unavailable
from rayhelm.jobs.output import Output
from rayhelm.sdk.head import Head, ray_container
from rayhelm.sdk.target import Target

_MOST_NAMED = 10


@dataclass(frozen=True)
class RayPod:
    target: Target
    found: Json

    @property
    def name(self) -> str:
        return str(self.found["metadata"]["name"])

    @property
    def is_worker(self) -> bool:
        return label(self.found, labels.ROLE) == labels.WORKER

    def start(
        self, command: Sequence[str], on_stderr: Callable[[bytes], object], tty: bool = False
    ) -> PodCommand:
        target, container = self.target, ray_container(self.found)["name"]
        return PodCommand(
            target.kube, target.namespace, self.name, container, command, on_stderr, tty
        )


def find(
    target: Target, name: str | None, output: Output, patience_seconds: float, wakes: bool
) -> RayPod:
    """`name` is a cluster's, for its head, or that of one of Ray's pods."""
    try:
        cluster = target.only_cluster(name)["metadata"]["name"]
    except NotFound as error:
        pod = target.kube.get(PODS, target.namespace, name) if name else None
        if not pod or label(pod, labels.ROLE) not in (labels.HEAD, labels.WORKER):
            error.add(_workers(target))
            raise
    else:
        head = Head(target, cluster, patience_seconds, wakes, output)
        pod = target.kube.get(PODS, target.namespace, head.running_pod())
    if not pod:
        raise Unavailable(f"The head of {name} has just gone. Try again.")
    if (phase := pod["status"]["phase"]) != "Running":
        raise Unavailable(f"Pod {pod['metadata']['name']} is {phase}. See `rayhelm status`.")
    return RayPod(target, pod)


def _workers(target: Target) -> str:
    found = target.kube.list(PODS, target.namespace, f"{labels.ROLE}={labels.WORKER}")
    names = [each["metadata"]["name"] for each in found]
    more = f", and {len(names) - _MOST_NAMED} more" * (len(names) > _MOST_NAMED)
    return f" Its workers are: {', '.join(names[:_MOST_NAMED])}{more}." if names else ""
