"""What `storage` adds to a Ray pod: its settings, its claim, and the program that ships."""

import base64
import json
import zlib
from functools import cache

from rayhelm.api.cluster import Cluster
from rayhelm.api.merge import Json
from rayhelm.api.model import History, Storage
from rayhelm.api.template import literal_env
from rayhelm.in_pod.storage.layout import SETTINGS_VARIABLE, Settings
from rayhelm.manifests.parts import program_text
from rayhelm.manifests.serve_proxy import SCRIPT_FOLDER

SPEC_FILE = "spec"
_CLAIMS_FOLDER = "/mnt/rayhelm"
# A pod loads them in this order, so each may import only those before it.
_MODULES = (
    "supervisor/processes",
    *(f"storage/{x}" for x in ("layout", "stores", "job_logs", "last_words", "pruning", "server")),
    "storage/main",
)
_LOADER = """import binascii, json, sys, zlib
for name, text in json.loads(zlib.decompress(binascii.a2b_base64("{}"))).items():
    sys.modules[name] = module = type(sys)(name)
    exec(compile(text, name, "exec"), vars(module))
module.main()"""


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


@cache
def storage_program() -> str:
    modules = {f"rayhelm.in_pod.{x.replace('/', '.')}": program_text(f"{x}.py") for x in _MODULES}
    return _LOADER.format(base64.b64encode(zlib.compress(json.dumps(modules).encode(), 9)).decode())
