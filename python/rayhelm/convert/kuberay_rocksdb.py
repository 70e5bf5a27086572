"""KubeRay's RocksDB backend, which is `faultTolerance.volume` here."""

from rayhelm.api.merge import Json
from rayhelm.api.model import GcsVolume
from rayhelm.convert.fields import Fields

_NOT_CARRIED = {
    "claimName": "Not carried: the operator makes a claim of its own, which starts empty.",
    "subPath": "Left out: the cluster has a claim to itself.",
    "accessModes": "Not carried: the claim is ReadWriteOnce, since one head uses it at a time.",
    "deletionPolicy": "Not carried: the claim goes with the cluster.",
}


def read_rocksdb(options: Fields, values: Fields) -> None:
    options.omit("backend")
    storage, volume = options.section("storage"), values.made("faultTolerance", "volume")
    storage.move_all(("size", "storageClassName"), volume)
    # Stated, since the default here is larger.
    volume.setdefault("size", "1Gi")
    usual = {"accessModes": ["ReadWriteOnce"], "deletionPolicy": "DeleteWithCluster"}
    storage.omit_defaults(usual)
    for key, why in _NOT_CARRIED.items():
        storage.drop(key, why)


def rocksdb_options(volume: GcsVolume, values: Fields) -> Json:
    gate = "KubeRay's operator needs the feature gate GCSFaultToleranceEmbeddedStorage for it."
    values.note("faultTolerance", gate)
    return {"backend": "rocksdb", "storage": volume.model_dump(by_alias=True, exclude_none=True)}
