"""The names that a Tab offers. They come from the API server alone, so no cluster is woken."""

import os
import re
import threading
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import get_args

from kubernetes.config.kube_config import KUBE_CONFIG_DEFAULT_LOCATION, KubeConfigMerger

from rayhelm.api import labels, run_marks
from rayhelm.cli.support.arguments import target_of
from rayhelm.clients.kube import CRON_JOBS, JOBS, PODS, RAYRUNS, Json, Kind, Kube, label
from rayhelm.sdk.records import id_of

_LIMIT_SECONDS = 2.0
_NAMESPACES = Kind("v1", "Namespace", "namespaces")
# Other people choose the names. No shell takes one of this form for code, nor argparse for a flag.
_PLAIN = re.compile(r"\w[\w.:@/+-]*", re.ASCII)


def find(lookup: Callable[[Namespace], Iterator[str]], args: Namespace) -> list[str]:
    """What is found within the limit, which also holds for DNS and for a credential plugin."""
    found: list[str] = []

    def look() -> None:
        with suppress(Exception):  # A message would land in the line that the user is typing.
            for name in lookup(args):
                if _PLAIN.fullmatch(name):
                    found.append(name)

    # A credential plugin that uses argcomplete too would think that the Tab was meant for it.
    os.environ.pop("_ARGCOMPLETE", None)
    thread = threading.Thread(target=look, daemon=True)
    thread.start()
    thread.join(_LIMIT_SECONDS)
    return sorted(found)


def contexts(args: Namespace) -> Iterator[str]:
    files = KubeConfigMerger(args.kubeconfig or KUBE_CONFIG_DEFAULT_LOCATION)
    return (each["name"] for each in files.config.value["contexts"])


def namespaces(args: Namespace) -> Iterator[str]:
    kube = target_of(args).kube
    yield kube.namespace  # First, since many users may not list the others.
    yield from map(_name, _metadata(kube, _NAMESPACES, None))


def clusters(args: Namespace) -> Iterator[str]:
    return map(_name, target_of(args).listed())


def clusters_and_workers(args: Namespace) -> Iterator[str]:
    target = target_of(args)
    yield from map(_name, target.listed())
    workers = f"{labels.ROLE}={labels.WORKER}"
    yield from map(_name, _metadata(target.kube, PODS, target.namespace, workers))


def releases(args: Namespace) -> Iterator[str]:
    return (label(each, labels.RELEASE) for each in target_of(args).listed())


def states(_: Namespace) -> Iterator[str]:
    from rayhelm.api.run import State  # Only here, because the models are slow to build.

    return iter(get_args(State))


def runs(args: Namespace, *selectors: str) -> Iterator[str]:
    for record in _on_cluster(args, [RAYRUNS], *selectors):
        # Whoever submits a job to Ray chooses its id. The record's name finds the run too.
        yield id_of(record) if _PLAIN.fullmatch(id_of(record)) else _name(record)


def unfinished_runs(args: Namespace) -> Iterator[str]:
    return runs(args, f"!{run_marks.FINISHED}")


def jobs(args: Namespace) -> Iterator[str]:
    """The keys under `jobs` in the values."""
    for each in _on_cluster(args, [CRON_JOBS, JOBS], run_marks.JOB):
        if not each["metadata"].get("ownerReferences"):
            yield label(each, run_marks.JOB)


def _on_cluster(args: Namespace, kinds: list[Kind], *selectors: str) -> Iterator[Json]:
    """Those of the cluster that the line names so far, or else of the namespace."""
    target = target_of(args)
    if cluster := getattr(args, "cluster", None):
        selectors += (f"{run_marks.CLUSTER}={cluster}",)
    for kind in kinds:
        yield from _metadata(target.kube, kind, target.namespace, ",".join(selectors))


def _metadata(kube: Kube, kind: Kind, namespace: str | None, selector: str = "") -> Iterator[Json]:
    for page in kube.pages(kind, namespace, selector, only_metadata=True):
        yield from page["items"]


def _name(obj: Json) -> str:
    return str(obj["metadata"]["name"])
