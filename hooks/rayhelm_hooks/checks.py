"""The findings that only the Kubernetes cluster can give. Nothing here writes to it."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any

from rayhelm.api import labels
from rayhelm.api.cluster import Cluster
from rayhelm.api.fields import Model
from rayhelm.api.keys import Keys, entries
from rayhelm.api.run import RunSpec
from rayhelm.api.serve import RayServiceSpec
from rayhelm.api.values import cluster_specs, entry_keys
from rayhelm.clients.kube import (
    DEPLOYMENTS,
    PODS,
    RAYCLUSTERS,
    RAYRUNS,
    RAYSERVICES,
    SECRETS,
    SERVICE_ACCOUNTS,
    SERVICES,
    VOLUME_CLAIMS,
    ApiError,
    Json,
    Kind,
    Kube,
    MissingRight,
    label,
)
from rayhelm.manifests import manifests
from rayhelm.manifests.ray_service import member_spec
from rayhelm.sdk.owners import Owners
from rayhelm.sdk.running import Running
from rayhelm.validation.findings import Finding, error, path_text, warning
from rayhelm_hooks.dry_run import dry_run, judge
from rayhelm_hooks.gcs_claim import check_claim
from rayhelm_hooks.helm_records import is_pending

Check = Callable[[], Iterator[Finding]]

_OPERATORS = "app.kubernetes.io/name=rayhelm,app.kubernetes.io/component=operator"
# A policy may refuse pods that have no owner. A dry run does not look the owner up.
_SOME_UID = "00000000-0000-0000-0000-000000000000"
_MEND_CRD = (
    "Have an administrator run: kubectl apply --server-side --force-conflicts -f deploy/admin.yaml"
)
# The variable by which an operator shows that it has a key turned on.
_SWITCHES = {
    "rayServices": "RAYHELM_RAY_SERVICES",
    "rayRuns": "RAYHELM_RAY_RUNS",
    "volumeClaims": "RAYHELM_VOLUME_CLAIMS",
}


class Checks:
    def __init__(
        self, kube: Kube, release: str, revision: int, values: Json, *, is_flux: bool
    ) -> None:
        self._kube = kube
        self._namespace = kube.namespace
        self._release = release
        self._revision = revision
        self._values = values
        self._is_flux = is_flux
        self._specs = cluster_specs(values, release)
        self._has_jobs = any(entries(values, ("jobs",)))

    def all(self, valid: list[Cluster]) -> Iterator[tuple[str, Check]]:
        """Each check with its subject. One that cannot be made raises ApiError."""
        yield "clusters that would be removed", self._removals
        if self._values.get("clusterOnly"):
            yield "the operator", self._operators
        if self._has_jobs:
            yield "the CRD", self._run_crd
        if not self._specs:  # an operator alone needs the CRD too, to write the status
            yield "the CRD", partial(self._cluster_crd, RAYCLUSTERS, self._release, {})
        references: dict[tuple[Kind, str], Keys] = {}
        for cluster in valid:
            name = cluster.name
            spec = self._specs[name]
            if cluster.serve:
                yield "the CRD", partial(self._cluster_crd, RAYSERVICES, name, spec)
                spec = member_spec(cluster, _SOME_UID)
            yield "the CRD", partial(self._cluster_crd, RAYCLUSTERS, name, spec)
            for obj in manifests(cluster, self._namespace, self._release, _SOME_UID):
                if obj["kind"] == SERVICES.name:
                    yield "the Services", partial(self._service, name, obj)
                    continue
                if obj["kind"] == VOLUME_CLAIMS.name:
                    keys = (*self._keys(name), "faultTolerance", "volume")
                    yield "the claim", partial(check_claim, self._kube, obj, keys)
                    continue
                keys = (*self._keys(name), "podTypes", label(obj, labels.POD_TYPE))
                yield "the pods", partial(self._pod, name, obj, keys)
                for reference in _references(obj["spec"]):
                    if reference not in _made_by_the_operator(name, obj):
                        references.setdefault(reference, keys)
            if cluster.tls and (own := cluster.tls.existing_secret):
                references[SECRETS, own] = (*self._keys(name), "tls", "existingSecret")
        for (kind, name), keys in references.items():
            yield f"the {kind.name}s", partial(self._reference, kind, name, keys)

    def _keys(self, cluster: str) -> Keys:
        return entry_keys(self._values, cluster)

    @cached_property
    def _running(self) -> Running:
        return Running(Owners.read(self._kube, self._namespace), self._release, self._namespace)

    def _is_new(self, cluster: str) -> bool:
        try:
            return cluster not in self._running.names and not self._specs[cluster].get("suspend")
        except ApiError:
            return False  # the check of removals has said why

    def _removals(self) -> Iterator[Finding]:
        yield from self._running.findings(self._specs, self._values)

    def _operators(self) -> Iterator[Finding]:
        """Runs have a Lease of their own, so they may be with another operator than the pods."""
        needs_serve = any("serve" in spec for spec in self._specs.values())
        yield from self._operator("rayServices" if needs_serve else None, "no pod starts")
        if self._has_jobs:
            yield from self._operator("rayRuns", "no job runs")
        if any("volume" in spec.get("faultTolerance", {}) for spec in self._specs.values()):
            yield from self._operator("volumeClaims", "faultTolerance.volume gets no claim")

    def _operator(self, key: str | None, harm: str) -> Iterator[Finding]:
        def others(namespace: str | None) -> list[Json]:
            # This release's own operator is about to be removed.
            return [
                each
                for each in self._kube.list(DEPLOYMENTS, namespace, _OPERATORS)
                if (each["metadata"]["namespace"], label(each, labels.RELEASE))
                != (self._namespace, self._release)
                and (key is None or _has_on(each, key))
            ]

        if others(self._namespace):
            return
        which = f" with operator.{key}" if key else ""
        message = f"No operator{which} runs in namespace {self._namespace}"
        try:
            if any(map(_is_cluster_wide, others(None))):
                return
            message += ", and none serves all namespaces."
        except MissingRight:
            message += ", and this hook has no right to look for a cluster-wide one."
        fix = f"Without one, {harm}: install one with operatorOnly, or unset clusterOnly."
        yield warning("no-operator", ("clusterOnly",), message, fix)

    def _cluster_crd(self, kind: Kind, name: str, spec: Json) -> Iterator[Finding]:
        # No 1.x CRD has `suspend`, so it is found out even by a spec of 1.x keys alone.
        sent = {"suspend": False, **spec}
        yield from self._crd(kind, RayServiceSpec, name, sent, f"cluster {name}", self._keys(name))

    def _run_crd(self) -> Iterator[Finding]:
        every_key = RunSpec(cluster="any", entrypoint="true", runtime_env={}, timeout_minutes=1)
        sent = every_key.model_dump(mode="json", by_alias=True)
        yield from self._crd(RAYRUNS, RunSpec, self._release, sent, "a job's run", ("jobs",))

    def _crd(
        self, kind: Kind, model: type[Model], name: str, sent: Json, what: str, keys: Keys
    ) -> Iterator[Finding]:
        """A dry run shows what the CRD keeps, and needs no right to read CRDs."""
        metadata = {"generateName": f"{name}-", "namespace": self._namespace}
        try:
            kept = self._kube.create(kind, kind.manifest(metadata, sent), dry_run=True)
        except ApiError as refusal:
            if refusal.status == 404:
                yield self._no_crd(kind)
                return
            if refusal.status != 422 or '" is invalid: spec' not in refusal.message:
                yield judge(refusal, kind, keys, needed_now=False)
                return
            harm = f"refuse {what}: {refusal.message.partition(' is invalid: ')[2]}"
        else:
            known = model.model_validate(sent).model_dump(by_alias=True, exclude_unset=True)
            dropped = [path_text(each) for each in _dropped(known, kept.get("spec", {}), ())]
            if not dropped:
                return
            harm = f"silently drop these fields of {what}: {', '.join(dropped[:8])}"
        report = error if self._is_run_by_helm() else warning
        message = f"The installed {kind.name} CRD is not this chart's. It would {harm}."
        yield report("outdated-crd", (), message, _MEND_CRD)

    def _no_crd(self, kind: Kind) -> Finding:
        message = f"The {kind.name} CRD is not installed yet."
        if self._is_run_by_helm():
            return error("no-crd", (), message, _MEND_CRD)
        fix = f"Argo CD applies it after this hook, unless it skips CRDs. {_MEND_CRD}"
        return warning("no-crd", (), message, fix)

    def _is_run_by_helm(self) -> bool:
        """Helm never upgrades a CRD. Argo CD does, after this hook, so it must get that far."""
        # Flux may keep Helm's record in another namespace.
        return self._is_flux or is_pending(self._kube, self._release, self._revision)

    def _service(self, cluster: str, service: Json) -> Iterator[Finding]:
        name = service["metadata"]["name"]
        is_headless = service["spec"].get("clusterIP") == "None"
        is_serves = name != labels.head_service_name(cluster) and not is_headless
        own: Keys = ("podTypes",) if is_headless else ("headService",)
        keys = self._keys(cluster) + (("serve", "service") if is_serves else own)
        found = self._kube.get(SERVICES, self._namespace, name)
        if found is None:
            yield from dry_run(self._kube, SERVICES, service, keys, self._is_new(cluster))
            return
        owners = found["metadata"].get("ownerReferences", [])
        if (labels.API_VERSION, cluster) not in [(x["apiVersion"], x["name"]) for x in owners]:
            rename = "Set serve.service.name" if is_serves else "Rename the cluster"
            message = f"Service {name} exists and does not belong to {cluster}, which cannot start."
            fix = f"{rename}, or run: kubectl -n {self._namespace} delete service {name}"
            yield warning("service-taken", keys, message, fix)

    def _pod(self, cluster: str, pod: Json, keys: Keys) -> Iterator[Finding]:
        needed_now = label(pod, labels.ROLE) == labels.HEAD and self._is_new(cluster)
        yield from dry_run(self._kube, PODS, pod, keys, needed_now)

    def _reference(self, kind: Kind, name: str, keys: Keys) -> Iterator[Finding]:
        if self._kube.get(kind, self._namespace, name) is None:
            message = f"{kind.name} {name} does not exist in namespace {self._namespace}."
            fix = "Create it or correct the name, unless it comes with this release."
            yield warning("missing-object", keys, message, fix)


def _made_by_the_operator(cluster: str, pod: Json) -> set[tuple[Kind, str]]:
    """A RayService has the token, and each of its clusters a claim and certificates."""
    own = label(pod, labels.CLUSTER)
    secrets = labels.token_secret_name(cluster), labels.tls_secret_name(own)
    return {*((SECRETS, name) for name in secrets), (VOLUME_CLAIMS, labels.gcs_claim_name(own))}


def _is_cluster_wide(deployment: Json) -> bool:
    container = deployment["spec"]["template"]["spec"]["containers"][0]
    return "--all-namespaces" in [*container.get("command", []), *container.get("args", [])]


def _has_on(deployment: Json, key: str) -> bool:
    container = deployment["spec"]["template"]["spec"]["containers"][0]
    return {"name": _SWITCHES[key], "value": "true"} in container.get("env", [])


def _references(pod_spec: Json) -> Iterator[tuple[Kind, str]]:
    """The objects without which a pod cannot start."""
    found = [(SERVICE_ACCOUNTS, pod_spec.get("serviceAccountName"))]
    secrets = list(pod_spec.get("imagePullSecrets", []))
    for volume in pod_spec.get("volumes", []):
        found.append((VOLUME_CLAIMS, volume.get("persistentVolumeClaim", {}).get("claimName")))
        secrets.append(volume.get("secret", {}))
    for container in pod_spec["containers"]:
        secrets += [each.get("secretRef", {}) for each in container.get("envFrom", [])]
        sources = (each.get("valueFrom", {}) for each in container.get("env", []))
        secrets += [source.get("secretKeyRef", {}) for source in sources]
    for secret in secrets:
        if not secret.get("optional"):
            found.append((SECRETS, secret.get("name") or secret.get("secretName")))
    return ((kind, name) for kind, name in found if name)


def _dropped(sent: Any, kept: Any, keys: Keys) -> Iterator[Keys]:
    if isinstance(sent, dict) and isinstance(kept, dict):
        for key, value in sent.items():
            if key in kept:
                yield from _dropped(value, kept[key], (*keys, key))
            else:
                yield (*keys, key)
    elif isinstance(sent, list) and isinstance(kept, list):
        for index, (value, survivor) in enumerate(zip(sent, kept, strict=False)):
            yield from _dropped(value, survivor, (*keys, index))
