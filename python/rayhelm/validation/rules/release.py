"""The keys that only the chart reads: modes, the operator, Ingress and Route."""

from collections.abc import Iterator

from rayhelm.api.cluster import Cluster
from rayhelm.api.images import Image, version_text
from rayhelm.api.keys import Keys, entries, value_at
from rayhelm.api.model import DEFAULT_HEAD_TYPE, DEFAULT_IMAGE, DEFAULT_WORKER_TYPE
from rayhelm.api.release import ClusterValues, Values
from rayhelm.validation.findings import Finding, error, quoted, warning
from rayhelm.validation.parsing import Parsed
from rayhelm.validation.rules import files, mesh, syntax
from rayhelm.validation.rules.access import check_exposure, service_ports
from rayhelm.validation.rules.images import check_reference
from rayhelm.validation.rules.sizes import check_resources

_OLDEST_PYTHON = (3, 11)


def check(parsed: Parsed[Values]) -> Iterator[Finding]:
    values, data = parsed.model, parsed.data
    yield from _modes(values)
    if values.operator_image:
        message = "operatorImage named a Ray image in the 1.x chart, and is ignored."
        yield warning("ignored-key", ("operatorImage",), message, "Remove it; see operator.image.")
    has_serve = values.serve or any(each.serve for each in values.clusters.values())
    if has_serve and values.operator.ray_services is False and not values.cluster_only:
        message = "This release's operator would not run the release's own `serve`."
        fix = "Remove this key, unless another operator serves RayServices here."
        yield warning("no-operator", ("operator", "rayServices"), message, fix)
    if values.jobs and values.operator.ray_runs is False and not values.cluster_only:
        message = "This release's operator would not run the release's own `jobs`."
        yield error("no-operator", ("operator", "rayRuns"), message, "Remove this key.")
    has_volume = any(each.fault_tolerance.volume for each in (values, *values.clusters.values()))
    if has_volume and values.operator.volume_claims is False and not values.cluster_only:
        message = "This release's operator could not make the claim of faultTolerance.volume."
        yield error("no-operator", ("operator", "volumeClaims"), message, "Remove this key.")
    if values.operator.image:
        yield from check_reference(("operator", "image"), values.operator.image)
    elif values.operator.base_image:
        yield from _base_image(values.operator.base_image)
    yield from syntax.check_pull_secrets(data, ("operator", "imagePullSecrets"))
    yield from syntax.check_labels(data, ("operator", "nodeSelector"))
    yield from syntax.check_labels(data, ("monitoring", "labels"))
    for part in ("operator", "hooks"):
        yield from check_resources(data, (part, "resources"))
        yield from syntax.check_labels(data, (part, "podLabels"))
        yield from syntax.check_annotations(data, (part, "podAnnotations"))
    for name, entry in (data.get("clusters") or {}).items():
        if entry is None and ("clusters", name) not in parsed.dropped:
            message = f"The entry {quoted(name)} is null, so no such cluster is created."
            yield warning("null-cluster", ("clusters", name), message, "Write {} to create it.")
    yield from _null_types(parsed)
    yield from files.check_total(values)


def check_doors(own: ClusterValues, cluster: Cluster, hosts: dict[str, str]) -> Iterator[Finding]:
    """Judge one cluster's Ingress, Route and mesh. `hosts` gathers which cluster has each host."""
    ports = service_ports(cluster)
    if own.mesh.enabled:
        yield from mesh.check(cluster)
    doors = [("ingress", own.ingress, "An Ingress"), ("route", own.route, "A Route")]
    for key, door, kind in doors:
        if not door.enabled:
            continue
        # That one leads to the Serve Service, behind which no code can be submitted.
        is_for_requests = cluster.serve is not None and door.port == "ray-serve"
        if not is_for_requests:
            yield from check_exposure(cluster, (key, "enabled"), kind)
        if not is_for_requests and door.port not in ports:
            message = f"The head Service has no port named {quoted(door.port)}."
            yield error("unknown-port", (key, "port"), message, f"Use one of {', '.join(ports)}.")
        host: Keys = (key, "host")
        if door.host:
            yield from syntax.OBJECT_NAME.check(host, "a host name", door.host.removeprefix("*."))
        # OpenShift makes up a host for each Route, but an Ingress without one answers for all.
        if door.host or key == "ingress":
            other = hosts.setdefault(door.host or "", cluster.name)
            if other != cluster.name:
                message = f"The clusters {other} and {cluster.name} would answer on the same host."
                yield error("name-collision", host, message, "Give each cluster its own host.")
    if own.ingress.enabled and (secret := own.ingress.tls_secret):
        yield from syntax.OBJECT_NAME.check(("ingress", "tlsSecret"), "a Secret's name", secret)
        if not own.ingress.host:
            message = "tlsSecret needs the host that its certificate is for."
            yield error("missing-key", ("ingress", "host"), message, "Set ingress.host.")


def _null_types(parsed: Parsed[Values]) -> Iterator[Finding]:
    # A null is how one takes away a type of the 1.x chart's, or one that a cluster inherits.
    usual = {DEFAULT_HEAD_TYPE, DEFAULT_WORKER_TYPE}
    inherited = {keys[-1] for keys, _ in entries(parsed.data, ("podTypes",))}
    for cluster in ((), *(keys for keys, _ in entries(parsed.data, ("clusters",)))):
        for name, entry in (value_at(parsed.data, (*cluster, "podTypes")) or {}).items():
            keys = (*cluster, "podTypes", name)
            if entry is None and name not in usual | inherited and keys not in parsed.dropped:
                message = f"The entry {quoted(name)} is null, so there is no such pod type."
                yield warning("null-type", keys, message, "Write {} for one of the default size.")


def _base_image(reference: str) -> Iterator[Finding]:
    keys = ("operator", "baseImage")
    yield from check_reference(keys, reference)
    image = Image.parse(reference)
    if image and image.python and image.python < _OLDEST_PYTHON:
        message = (
            f"The tag names Python {version_text(image.python)}, and the carried code needs "
            f"{version_text(_OLDEST_PYTHON)} or later."
        )
        fix = f"Use a mirror of {DEFAULT_IMAGE}, whatever your clusters run, or set operator.image."
        yield error("bad-image", keys, message, fix)


def _modes(values: Values) -> Iterator[Finding]:
    if values.operator_only and values.cluster_only:
        message = "With both operatorOnly and clusterOnly, the release installs nothing."
        yield error("conflicting-modes", ("clusterOnly",), message, "Turn one of them off.")
    if values.cluster_wide:
        yield warning(
            "cluster-wide-operator",
            ("operatorOnly" if values.namespaced_operator is None else "namespacedOperator",),
            "The operator serves all namespaces, so it gets the right to create pods in each, "
            "and only an administrator can install it.",
            "Set `namespacedOperator: true`, unless that is what you want.",
        )
        if values.operator_namespace:
            keys = ("operatorNamespace",)
            yield from syntax.DNS_LABEL.check(keys, "a namespace", values.operator_namespace)
    elif values.operator_namespace and not values.cluster_only:
        message = "operatorNamespace moves only a cluster-wide operator, and this one is not."
        yield warning("ignored-key", ("operatorNamespace",), message, "Remove it.")
