"""The functions with which a program begins: `rayhelm.cluster()` and its like."""

from collections.abc import Iterable, Sequence
from typing import TypedDict, Unpack

from rayhelm.sdk import records
from rayhelm.sdk.cluster import Cluster, list_clusters
from rayhelm.sdk.history import RunFilter
from rayhelm.sdk.logged import Logged
from rayhelm.sdk.run import Run, list_runs
from rayhelm.sdk.run_options import Command, RunOptions, StrPath, Values, request_of
from rayhelm.sdk.submitter import Submitter
from rayhelm.sdk.target import Target
from rayhelm.sdk.times import Moment


class Where(TypedDict, total=False):
    """By default as for kubectl. In a pod without a kubeconfig, its ServiceAccount."""

    namespace: str | None
    context: str | None
    kubeconfig: StrPath | None


def cluster(name: str | None = None, **where: Unpack[Where]) -> Cluster:
    """The cluster or service of that name, or else the namespace's only one."""
    target = Target.connect(**where)
    return Cluster(target, target.only_cluster(name))


def clusters(*, all_namespaces: bool = False, **where: Unpack[Where]) -> list[Cluster]:
    """All clusters and services, by namespace and name."""
    return list_clusters(Target.connect(**where, all_namespaces=all_namespaces))


def run(
    command: Command,
    *,
    values: Values | Sequence[Values] | None = None,
    cluster: str | None = None,
    namespace: str | None = None,
    context: str | None = None,
    kubeconfig: StrPath | None = None,
    **options: Unpack[RunOptions],
) -> Run:
    """Starts a run, and returns at once.

    With `values`, as files or dicts, it gets a cluster of its own that goes when the run ends.
    """
    output = Logged()
    request = request_of(command, options, output, cluster, values)
    target = Target.connect(namespace, context, kubeconfig)
    return Run(target, Submitter(target, output).submit(request))


def runs(
    *,
    cluster: str | None = None,
    state: str | Iterable[str] | None = None,
    user: str | Iterable[str] | None = None,
    since: Moment | None = None,
    until: Moment | None = None,
    all_namespaces: bool = False,
    **where: Unpack[Where],
) -> list[Run]:
    """Oldest first, also those of clusters that have gone."""
    wanted = RunFilter.of(state, user, since, until)
    return list_runs(Target.connect(**where, all_namespaces=all_namespaces), cluster, wanted)


def get_run(run_id: str, *, cluster: str | None = None, **where: Unpack[Where]) -> Run:
    """By the id that `rayhelm jobs` lists."""
    target = Target.connect(**where)
    return Run(target, records.find(target, run_id, cluster))
