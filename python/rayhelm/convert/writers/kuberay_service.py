"""A `ray.io/v1` RayService, for KubeRay 1.7."""

from rayhelm.api.merge import Json
from rayhelm.api.serve import Serve
from rayhelm.convert.draft import Draft
from rayhelm.convert.fields import Fields
from rayhelm.convert.kuberay_script import MOST
from rayhelm.convert.writers.yaml_text import yaml_text
from rayhelm.validation.serve_reader import read_serve_config

_LONGEST_NAME = 47
_NO_CODE = "KubeRay takes no code. Put it in the image, or name a URL in runtime_env.working_dir."
_NO_SURGE = (
    "KubeRay cannot upgrade without spare room. This became `upgradeStrategy.type: None`, with "
    "which it starts no second cluster, and leaves a new image or pod for you to roll out."
)
_CANNOT = {
    "surgePercent": (
        "KubeRay upgrades in steps only behind a Gateway, so it will start a whole second cluster. "
        "If you have one, add an upgradeStrategy with its class and this as maxSurgePercent."
    ),
    "canaryPercent": (
        "KubeRay never holds a new version, nor rolls one back for its errors. The nearest is an "
        "incremental upgrade with this as stepSizePercent and a long intervalSeconds."
    ),
    "files": _NO_CODE,
    "filesFrom": _NO_CODE,
    "deadlineMinutes": "KubeRay never gives an upgrade up.",
}


def carried_serve_keys(serve: Fields) -> Json:
    """Return what KubeRay cannot express."""
    carried = serve.picked(_CANNOT)
    if carried.get("surgePercent") == 0:
        del carried["surgePercent"]
        serve.note("surgePercent", _NO_SURGE)
    for key in carried:
        serve.note(key, _CANNOT[key])
    return carried


def with_serve(draft: Draft, cluster: Json) -> Json:
    """Return KubeRay's RayCluster, inside a RayService if the draft has `serve`."""
    if "serve" not in draft.values:
        return cluster
    serve = Serve.model_validate(draft.values["serve"])
    if len(draft.name) > _LONGEST_NAME:
        message = f"KubeRay will refuse this name: shorten it to {_LONGEST_NAME} characters."
        draft.metadata.note("name", message)
    inner, config = dict(cluster["spec"]), serve.config
    drain = min(serve.drain_seconds, MOST) if "drainSeconds" in draft.values["serve"] else None
    text = config if isinstance(config, str) else yaml_text([read_serve_config(serve).data])
    spec = {
        "suspend": inner.pop("suspend", None),
        "rayClusterDeletionDelaySeconds": drain,
        "upgradeStrategy": None if serve.surge_percent else {"type": "None"},
        "serveService": _service(serve, inner["headGroupSpec"].get("serviceType", "ClusterIP")),
        "serveConfigV2": text,
        "rayClusterConfig": inner,
    }
    return cluster | {"kind": "RayService", "spec": spec}


def _service(serve: Serve, head_type: str) -> Json | None:
    settings = serve.service
    metadata = settings.model_dump(exclude={"type"}, exclude_defaults=True)
    # Without a type of its own, KubeRay gives it the head Service's.
    spec = None if settings.type == head_type == "ClusterIP" else {"type": settings.type}
    return {"metadata": metadata or None, "spec": spec} if metadata or spec else None
