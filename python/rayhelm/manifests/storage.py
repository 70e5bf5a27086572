"""What `storage` adds to a Ray pod: its settings, its claim, and the program that ships."""

import json

from rayhelm.api.cluster import Cluster
from rayhelm.api.merge import Json
from rayhelm.api.model import History, Storage
from rayhelm.api.template import literal_env
from rayhelm.in_pod.storage.layout import SETTINGS_VARIABLE, Settings
from rayhelm.in_pod.supervisor.notes import SPEC_FILE
from rayhelm.manifests.parts import packed_program
from rayhelm.manifests.serve_proxy import SCRIPT_FOLDER

_CLAIMS_FOLDER = "/mnt/rayhelm"
_MODULES = (
    *("supervisor/processes", "supervisor/notes"),
    *(f"storage/{x}" for x in ("layout", "stores", "job_logs", "last_words", "pruning", "server")),
    "storage/main",
)


def root_of(storage: Storage) -> str:
    """As a pod sees it. Two claims never have the same."""
    return storage.url.rstrip("/") if storage.url else f"{_CLAIMS_FOLDER}/{storage.claim}"


def add_storage(cluster: Cluster, namespace: str, session: str, is_head: bool, spec: Json) -> None:
    if (storage := cluster.spec.storage) is None:
        return
    spec_file = f"{SCRIPT_FOLDER}/{SPEC_FILE}" if is_head else ""
    settings = Settings(
        root_of(storage), namespace, cluster.name, session, spec_file, History().days
    )
    spec["containers"][0]["env"].append(settings_variable(settings))
    mount_claim(storage, spec)


def settings_variable(settings: Settings) -> Json:
    return literal_env({SETTINGS_VARIABLE: json.dumps(settings._asdict())})[0]


def mount_claim(storage: Storage, spec: Json) -> None:
    if not storage.claim:
        return
    source, volumes = {"claimName": storage.claim}, spec.setdefault("volumes", [])
    # A pod that has one claim as two volumes may never start.
    names = [each["name"] for each in volumes if each.get("persistentVolumeClaim") == source]
    if not names:
        volumes.append({"name": "rayhelm-storage", "persistentVolumeClaim": source})
    mount = {"name": names[0] if names else volumes[-1]["name"], "mountPath": root_of(storage)}
    spec["containers"][0].setdefault("volumeMounts", []).append(mount)


def storage_program() -> str:
    return f"{packed_program(*_MODULES)}module.main()"
