"""What a `helm upgrade` would do. It changes nothing, and wakes no cluster."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from rayhelm.api.keys import value_at
from rayhelm.api.merge import Json
from rayhelm.api.values import cluster_specs, entry_keys
from rayhelm.errors import InvalidInput
from rayhelm.sdk.diff import clusters
from rayhelm.sdk.diff.entries import entries_of
from rayhelm.sdk.diff.jobs import job_diffs
from rayhelm.sdk.diff.live import Live
from rayhelm.sdk.diff.report import Diff
from rayhelm.sdk.files import DEFAULT_RELEASE, Checked, load
from rayhelm.sdk.owners import Owners
from rayhelm.sdk.running import releases_of
from rayhelm.sdk.target import Target
from rayhelm.validation.check_values import check_values
from rayhelm.validation.findings import Finding, error, has_errors

_HEADS_AT_ONCE = 8


def only_release(target: Target) -> str:
    """The one that has clusters in the namespace."""
    owners = Owners.read(target.kube, target.namespace)
    names = sorted({name for each in _all_of(owners).values() for name in releases_of(each)})
    if len(names) > 1:
        fix = f"Give --release: {', '.join(names)}."
        raise InvalidInput(f"Namespace {target.namespace} has several releases. {fix}")
    return names[0] if names else DEFAULT_RELEASE


def load_values(paths: Sequence[str], release: str) -> Checked:
    """As `validate` does, but a manifest is refused."""
    checked = load(paths, release, for_helm=True)
    if has_errors(checked.findings):
        return checked
    values, found = checked.values, checked.clusters
    has_more = len(found) != len(cluster_specs(values, release))
    if has_more or (not values and found != check_values({}, release)[0]):
        raise InvalidInput("A file holds a manifest. Give only the values that Helm is to get.")
    return checked


def diff(target: Target, checked: Checked, release: str) -> tuple[Diff, list[Finding]]:
    """For values without an error. The findings are on the clusters that exist."""
    values, specs = checked.values, cluster_specs(checked.values, release)
    live = Live(target, Owners.read(target.kube, target.namespace), release)
    running = live.running
    has_serve = running.services or any(each.serve for each in checked.clusters)
    if has_serve and live.owners.services is None:
        live.could_not_check("which keys of a service change", "You may not list RayServices.")
    findings = [*_of_preflight(live, specs, values), *_taken(live, specs, values)]
    # Each may ask its head, and one that hangs must not hold up the others.
    with ThreadPoolExecutor(_HEADS_AT_ONCE) as pool:
        kept = pool.map(lambda x: clusters.upgraded(live, x, specs[x.name]), checked.clusters)
        gone = pool.map(lambda x: clusters.deleted(live, x), sorted({*running.names} - {*specs}))
        said = [*kept, *gone]
    jobs = job_diffs(live, list(entries_of(values, release, list(specs))))
    report = Diff(
        release=release,
        namespace=target.namespace,
        is_installed=bool(running.names)
        or any(x.action not in ("Create", "Unknown") for x in jobs),
        refused=has_errors(findings),
        clusters=said,
        jobs=jobs,
        not_checked=live.not_checked,
    )
    return report, findings


def _of_preflight(live: Live, specs: dict[str, Json], values: Json) -> Iterator[Finding]:
    is_off = value_at(values, ("hooks", "preflight")) is False
    for finding in live.running.findings(specs, values):
        if is_off and finding.is_error:
            message = f"{finding.message} With hooks.preflight off, nothing prevents that."
            yield replace(finding, severity="warning", message=message)
        else:
            yield finding


def _taken(live: Live, specs: dict[str, Json], values: Json) -> Iterator[Finding]:
    owners = live.owners
    for name, spec in specs.items():
        namesakes = (owners.services or {}) if "serve" in spec else owners.plain
        if name in namesakes and name not in live.running.names:
            message = f"The cluster {name} exists, and is not of the release {live.release}."
            fix = "Helm takes over no such object. Check --release, or rename the cluster."
            yield error("cluster-taken", entry_keys(values, name), message, fix)


def _all_of(owners: Owners) -> dict[str, Json]:
    return owners.plain | owners.members | (owners.services or {})
