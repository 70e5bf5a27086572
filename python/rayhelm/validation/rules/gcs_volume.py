"""The claim that keeps the head's state."""

from collections.abc import Iterator

from rayhelm.api.images import FIRST_RAY_WITH_ROCKSDB, Image, version_text
from rayhelm.api.quantity import GIB, parse_quantity
from rayhelm.validation.findings import Finding, error, warning
from rayhelm.validation.rules.subject import Subject
from rayhelm.validation.rules.syntax import OBJECT_NAME

_KEYS = ("faultTolerance", "volume")


def check(subject: Subject) -> Iterator[Finding]:
    cluster = subject.cluster
    if (volume := cluster.volume) is None:
        return
    if cluster.has_redis:
        message = "The head keeps its state in one place, and both `redis` and `volume` are set."
        yield error("bad-value", _KEYS, message, "Remove one of them.")
    image = Image.parse(cluster.head.image)
    if image and image.ray and image.ray < FIRST_RAY_WITH_ROCKSDB:
        message = (
            f"The tag names Ray {version_text(image.ray)}, and faultTolerance.volume needs "
            f"{version_text(FIRST_RAY_WITH_ROCKSDB)} or later."
        )
        fix = "Use a newer image, or faultTolerance.redis."
        yield error("ray-too-old", subject.where_image(cluster.head), message, fix)
    if (size := parse_quantity(volume.size)) < GIB:
        report = error if size < GIB // 4 else warning
        message = f"A size of {volume.size} is soon full of RocksDB's logs, and the head then ends."
        yield report("volume-too-small", (*_KEYS, "size"), message, "Ask for 1Gi or more.")
    if name := volume.storage_class_name:
        yield from OBJECT_NAME.check((*_KEYS, "storageClassName"), "a StorageClass's name", name)
