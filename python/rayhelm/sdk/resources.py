"""Refuses a `--resource` that no pod of the cluster could give."""

from collections.abc import Mapping

from rayhelm.api.cluster import Cluster, resolve
from rayhelm.api.model import ClusterSpec
from rayhelm.clients.kube import Json
from rayhelm.errors import InvalidInput
from rayhelm.validation.findings import has_errors
from rayhelm.validation.parsing import parse
from rayhelm.validation.rules import entrypoint


def resolved(cluster: Json) -> Cluster | None:
    """None for a spec with errors, of which the run's record will tell."""
    parsed = parse(ClusterSpec, {k: v for k, v in cluster["spec"].items() if k != "serve"})
    types = [each.name for each in parsed.model.pod_types]
    has_head = "headPodType" not in cluster["spec"] or parsed.model.head_pod_type in types
    is_valid = has_head and not has_errors(parsed.findings)
    return resolve(cluster["metadata"]["name"], parsed.model) if is_valid else None


def check_resources(wanted: Mapping[str, str], cluster: Cluster | None) -> None:
    if errors := [each for each in entrypoint.check((), wanted, cluster) if each.is_error]:
        raise InvalidInput("\n".join(f"--resource: {each.message} {each.fix}" for each in errors))
