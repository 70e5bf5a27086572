"""Which label of rayhelm's pods stands for which of KubeRay's, in both directions."""

import re
from collections.abc import Iterable

from rayhelm.api import labels
from rayhelm.convert.draft import Draft, pod_metadata
from rayhelm.convert.fields import Fields
from rayhelm.convert.selectors import rewrite_selectors

CLUSTER, GROUP, ROLE = "ray.io/cluster", "ray.io/group", "ray.io/node-type"
HEAD_GROUP = "headgroup"
_IS_NODE, _IDENTIFIER, _SERVES = "ray.io/is-ray-node", "ray.io/identifier", "ray.io/serve"
_SAME_VALUES = {
    CLUSTER: labels.CLUSTER,
    GROUP: labels.POD_TYPE,
    ROLE: labels.ROLE,
    "ray.io/worker-group-replica-name": labels.HOST_GROUP,
    "ray.io/worker-group-replica-index": labels.GROUP_INDEX,
    "ray.io/replica-host-index": labels.HOST_INDEX,
}
_ON_EVERY_POD = {
    (_IS_NODE, "yes"),
    (_IS_NODE, "true"),
    ("app.kubernetes.io/name", "kuberay"),
    ("app.kubernetes.io/created-by", "kuberay-operator"),
}
_NO_COUNTERPART = (
    *(_IDENTIFIER, _SERVES, "ray.io/originated-from-cr-name", "ray.io/originated-from-crd"),
    "ray.io/headless-worker-svc",
)
_FROM_THE_CHART = ("app.kubernetes.io/instance", "helm.sh/chart")


def follow_our_labels(drafts: list[Draft], strangers: Iterable[Fields]) -> None:
    """Call it once the clusters have their names. `strangers` are the file's other objects."""
    moved = [draft for draft in drafts if draft.kuberay]
    for draft in moved:
        # Its own names come first, where two clusters have a group of one name.
        ours = _ToOurs([draft, *moved])
        rewrite_selectors([*draft.layers(), draft.values.get("networkPolicy")], ours)
    for stranger in strangers if moved else ():
        rewrite_selectors(stranger.clone(), _ToOurs(moved), in_output=False)


def follow_kuberays_labels(draft: Draft, groups: dict[str, str]) -> None:
    """`groups` holds each pod type's group."""
    rewrite_selectors(list(draft.layers()), _ToKubeRay(draft, groups))


def _own_labels(drafts: Iterable[Draft]) -> set[tuple[str, str]]:
    """Return the labels that the user gives the pods, which they have under any operator."""
    layers = [layer.clone() for draft in drafts for layer in draft.layers()]
    owners = [*layers, *(pod_metadata(layer) for layer in layers)]
    return {(key, str(text)) for each in owners for key, text in each.section("labels").items()}


class _ToOurs:
    def __init__(self, drafts: list[Draft]) -> None:
        self._origins = [(draft, draft.kuberay) for draft in drafts if draft.kuberay]
        self._own = _own_labels(drafts)
        from_chart = any(origin.from_chart for _, origin in self._origins)
        lost = {*_NO_COUNTERPART, *(_FROM_THE_CHART if from_chart else ())}
        self._lost = lost - {key for key, _ in self._own}

    def key(self, key: str) -> str | None:
        if key in self._lost:
            return None
        return labels.ROLE if key == _IS_NODE else _SAME_VALUES.get(key, key)

    def label(self, key: str, value: str) -> dict[str, str] | None:
        if (key, value) in self._own:
            return {key: value}
        if (key, value) in _ON_EVERY_POD:
            return {labels.MANAGED_BY: labels.MANAGER}
        if key == CLUSTER:
            return self._cluster(value)
        if key == GROUP:
            types = (origin.types[value] for _, origin in self._origins if value in origin.types)
            return {labels.POD_TYPE: next(types, value)}
        if key == _IDENTIFIER and (parts := re.fullmatch("(.+)-(head|worker)", value)):
            cluster = self._cluster(parts[1])
            if parts[2] == labels.HEAD and labels.CLUSTER in cluster:
                return {labels.COMPONENT: labels.head_service_name(cluster[labels.CLUSTER])}
            return cluster | {labels.ROLE: parts[2]}
        services = [draft.name for draft, _ in self._origins if "serve" in draft.values]
        if (key, value) == (_SERVES, "true") and services:
            return {labels.SERVES: services[0]}
        new = None if key == _IS_NODE else self.key(key)
        return {new: value} if new else None

    def _cluster(self, name: str) -> dict[str, str]:
        named = [draft for draft, origin in self._origins if origin.name == name]
        # KubeRay names the cluster of a RayService or a RayJob after it, with a random ending.
        stem = re.sub(r"(-raycluster)?-[a-z0-9]{5}$", "", name)
        named += [d for d, origin in self._origins if origin.is_generated and origin.name == stem]
        if not named:
            return {labels.CLUSTER: name}
        return {labels.SERVICE if "serve" in named[0].values else labels.CLUSTER: named[0].name}


class _ToKubeRay:
    def __init__(self, draft: Draft, groups: dict[str, str]) -> None:
        self._groups, self._own = groups, _own_labels([draft])
        self._keys = {ours: theirs for theirs, ours in _SAME_VALUES.items()}

    def key(self, key: str) -> str | None:
        return self._keys.get(key, None if key.startswith(f"{labels.GROUP}/") else key)

    def label(self, key: str, value: str) -> dict[str, str] | None:
        if (key, value) == (labels.MANAGED_BY, labels.MANAGER):
            return {_IS_NODE: "yes"}
        if key == labels.POD_TYPE:
            return {GROUP: self._groups.get(value, value)}
        is_component = key in (labels.COMPONENT, labels.LEGACY_COMPONENT)
        cluster = value.removesuffix(labels.head_service_name(""))
        if is_component and cluster != value and (key, value) not in self._own:
            return {_IDENTIFIER: f"{cluster}-head"}
        new = self.key(key)
        return {new: value} if new else None
