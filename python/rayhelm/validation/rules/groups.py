"""Groups of hosts, TPU slices and queues."""

from collections.abc import Iterator

from rayhelm.api import kueue, tpu
from rayhelm.api.cluster import ResolvedType
from rayhelm.api.keys import value_at
from rayhelm.validation.findings import Finding, error, quoted, warning
from rayhelm.validation.rules import syntax
from rayhelm.validation.rules.subject import POD, Subject


def check(subject: Subject) -> Iterator[Finding]:
    for layer in subject.all_layers():
        if queue := value_at(subject.written, keys := (*layer, "queue")):
            yield from syntax.QUEUE_NAME.check(keys, "a queue's name", str(queue))
        if label := value_at(subject.written, keys := (*layer, "topologyKey")):
            yield from syntax.LABEL_KEY.check(keys, "a node label's name", label)
    head = subject.cluster.head
    keys = subject.find(head, ("hosts",)) or ("podDefaults",)
    if keys[0] != "podDefaults" and head.name not in subject.cluster.workers:
        yield warning("ignored-key", keys, "The head is always one pod.", "Remove `hosts` here.")
    for each in subject.cluster.types:
        yield from _queue(subject, each)
    for worker in subject.cluster.workers.values():
        if not subject.lost(worker, "hosts"):
            yield from _counts(subject, worker)
            yield from _placement(subject, worker)
            yield from _slice(subject, worker)


def _queue(subject: Subject, pod_type: ResolvedType) -> Iterator[Finding]:
    label = pod_type.pod["metadata"].get("labels", {}).get(kueue.QUEUE)
    if pod_type.queue and label not in (None, pod_type.queue):
        message = (
            f"The queue of {pod_type.name} is {quoted(pod_type.queue)}, "
            f"but its label {kueue.QUEUE} says {quoted(label)}."
        )
        keys = subject.where(pod_type, ("queue",))
        yield error("conflicting-keys", keys, message, "Remove the label.")


def _counts(subject: Subject, worker: ResolvedType) -> Iterator[Finding]:
    hosts, spec = worker.hosts, subject.cluster.spec
    own = {
        "minWorkers": worker.min_workers,
        "maxWorkers": worker.max_workers,
        "spareWorkers": worker.spare_workers,
    }
    counts = [(keys, count) for key, count in own.items() if (keys := subject.find(worker, (key,)))]
    counts += [
        (("schedules", name, "minWorkers", worker.name), each.min_workers.get(worker.name, 0))
        for name, each in spec.schedules.items()
    ]
    for keys, count in counts:
        if part := count % hosts:
            message = (
                f"{worker.name} starts in groups of {hosts} hosts, and this counts pods: "
                f"{count} is not a whole number of groups."
            )
            fix = f"Write {count - part} or {count - part + hosts}."
            yield error("partial-group", keys, message, fix)
    if 0 < (spec.max_workers or 0) < hosts:
        message = f"One group of {worker.name} is {hosts} pods, above the cluster's maxWorkers."
        yield warning("out-of-reach", ("maxWorkers",), message, "Raise it, or none will start.")


def _placement(subject: Subject, worker: ResolvedType) -> Iterator[Finding]:
    if worker.hosts > 1:
        if keys := subject.find(worker, (*POD, "hostname"), (*POD, "subdomain")):
            message = f"The hosts of {worker.name} get their names from the operator."
            yield warning("ignored-key", keys, message, "Read them from RAYHELM_PEERS.")
    elif (keys := subject.find(worker, ("topologyKey",))) and keys[0] != "podDefaults":
        message = f"topologyKey keeps a group together, and {worker.name} has none."
        yield warning("ignored-key", keys, message, "Set `hosts`, or remove it.")


def _slice(subject: Subject, worker: ResolvedType) -> Iterator[Finding]:
    if not worker.tpu_chips:
        return
    if (found := worker.tpu_slice) is None:
        yield warning(
            "unknown-slice",
            subject.where(worker, ("nodeSelector",), (*POD, "nodeSelector")),
            f"Nothing says which TPU slice {worker.name} is, so Ray cannot reserve one from zero.",
            f"In nodeSelector, set {tpu.TOPOLOGY}, and {tpu.ACCELERATOR} to one of: "
            f"{', '.join(tpu.GENERATIONS)}.",
        )
    elif (needed := max(found.chips // worker.tpu_chips, 1)) != worker.hosts:
        message = (
            f"A slice of {found.topology} with {worker.tpu_chips} chips a host has {needed} "
            f"hosts, and {worker.name} has {worker.hosts}."
        )
        fix = f"Set `hosts: {needed}`, or change {tpu.TOPOLOGY}."
        yield error("slice-size", subject.where(worker, ("hosts",)), message, fix)
