"""The Secrets in which Helm keeps a release's revisions."""

import base64
import gzip
import json

import yaml

from rayhelm.clients.kube import SECRETS, Json, Kube, label


def record_of(kube: Kube, release: str, revision: int) -> Json | None:
    return kube.get(SECRETS, kube.namespace, f"sh.helm.release.v1.{release}.v{revision}")


def is_pending(kube: Kube, release: str, revision: int) -> bool:
    record = record_of(kube, release, revision)
    return record is not None and label(record, "status").startswith("pending")


def objects_in(record: Json) -> list[Json]:
    packed = base64.b64decode(base64.b64decode(record["data"]["release"]))
    manifest = json.loads(gzip.decompress(packed))["manifest"]
    return list(filter(None, yaml.load_all(manifest, yaml.CBaseLoader)))
