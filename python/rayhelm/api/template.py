"""Expands a pod type's short keys, and merges its `podConfig`, into one Pod."""

import re
from collections.abc import Iterable

from rayhelm.api.api_types import typed
from rayhelm.api.keys import entries
from rayhelm.api.labels import RAY_CONTAINER
from rayhelm.api.merge import Json, overlay, overlay_pod, without_nulls
from rayhelm.api.model import ClusterSettings, PodSettings
from rayhelm.api.podconfig import EnvSource, Named, OpenModel

_GPU = "nvidia.com/gpu"


def pod_template(cluster: ClusterSettings, layers: list[PodSettings], default_memory: str) -> Json:
    """Return the Pod that the user asks for. Later layers win; `podConfig` wins within a layer."""
    secrets = [*cluster.image_pull_secrets, *filter(None, [cluster.image_pull_secret])]
    container = {
        "name": RAY_CONTAINER,
        "image": cluster.image,
        "imagePullPolicy": cluster.image_pull_policy,
    }
    spec = {
        "serviceAccountName": cluster.service_account_name or None,
        "imagePullSecrets": _references(secrets),
        "containers": [container],
    }
    pod: Json = without_nulls({"metadata": {}, "spec": spec})
    for layer in layers:
        if _gpus(layer) == 0:
            for bound in pod["spec"]["containers"][0].get("resources", {}).values():
                if isinstance(bound, dict):
                    bound.pop(_GPU, None)
        pod = overlay_pod(pod, _short_keys(layer, pod["spec"]["containers"][0]))
        if layer.pod_config:
            config = plain(layer.pod_config)
            if config.get("spec", {}).get("containers") == []:
                del config["spec"]["containers"]
            pod = overlay_pod(pod, config)
    ray = pod["spec"]["containers"][0]
    named = {name for bound in ("requests", "limits") for name in ray["resources"].get(bound, {})}
    sizes = {"cpu": "1", "memory": default_memory}
    missing = {name: size for name, size in sizes.items() if name not in named}
    ray["resources"] = overlay(ray["resources"], _request_and_limit(missing))
    return {**pod, "spec": typed(pod["spec"], "PodSpec")}


def escaped(text: str) -> str:
    """Keep Kubernetes from expanding anything, so that the process sees the text as written."""
    return re.sub(r"\$(?=[$(])", "$$", text)


def literal_env(variables: dict[str, str]) -> list[Json]:
    return [{"name": name, "value": escaped(value)} for name, value in variables.items()]


def _gpus(layer: PodSettings) -> int | None:
    return layer.num_gpu if layer.gpu is None else layer.gpu


def _short_keys(layer: PodSettings, below: Json) -> Json:
    gpus = _gpus(layer)
    sizes = {
        "cpu": layer.cpu or layer.num_cpu,
        "memory": layer.memory,
        _GPU: str(gpus) if gpus else None,
    }
    resources = _request_and_limit(without_nulls(sizes))
    if layer.resources:
        resources = overlay(resources, plain(layer.resources))
    if isinstance(layer.env, dict):
        env = [_variable(name, value) for name, value in sorted(layer.env.items())]
    else:
        env = [plain(variable) for variable in layer.env or []]
    secrets = [*(layer.image_pull_secrets or []), layer.image_pull_secret or ""]
    inherited = [x for _, x in entries(below, ("envFrom",)) if x not in (layer.env_from or [])]
    container = {
        "image": layer.image or None,
        "env": env or None,
        "envFrom": [*inherited, *layer.env_from] if layer.env_from else None,
        "resources": resources,
        "volumeMounts": [plain(mount) for mount in layer.volume_mounts or []] or None,
    }
    spec = {
        "nodeSelector": layer.node_selector or None,
        "tolerations": layer.tolerations or None,
        "imagePullSecrets": _references(secrets),
        "containers": [container],
        "volumes": [plain(volume) for volume in layer.volumes or []] or None,
    }
    metadata = {"labels": layer.labels or None, "annotations": layer.annotations or None}
    return {"metadata": without_nulls(metadata), "spec": without_nulls(spec)}


def _variable(name: str, value: str | EnvSource) -> Json:
    if isinstance(value, EnvSource):
        return {"name": name, "valueFrom": value.source}
    return literal_env({name: value})[0]


def _request_and_limit(sizes: Json) -> Json:
    return {"requests": dict(sizes), "limits": dict(sizes)} if sizes else {}


def _references(secrets: Iterable[str | Named]) -> list[Json] | None:
    names = dict.fromkeys(each if isinstance(each, str) else each.name for each in secrets)
    return [{"name": name} for name in names if name] or None


def plain(model: OpenModel) -> Json:
    return model.model_dump(by_alias=True, exclude_none=True)
