"""Images, and the versions that their tags name."""

from collections.abc import Iterator

from rayhelm.api.cluster import ResolvedType
from rayhelm.api.images import OLDEST_RAY, Image, version_text
from rayhelm.api.keys import Keys, entries
from rayhelm.api.model import DEFAULT_IMAGE
from rayhelm.validation.findings import Finding, error, quoted, warning
from rayhelm.validation.rules.placeholders import placeholder
from rayhelm.validation.rules.subject import POD, RAY_CONTAINER, Subject


def check(subject: Subject) -> Iterator[Finding]:
    types = [pod_type for pod_type in subject.cluster.types if not _image_lost(subject, pod_type)]
    head = subject.cluster.head
    head_image = None if _image_lost(subject, head) else Image.parse(head.image)
    for pod_type in types:
        keys = subject.where_image(pod_type)
        yield from check_reference(keys, pod_type.image)
        if image := Image.parse(pod_type.image):
            yield from _age(keys, image)
            if head_image:
                # Point at the image that departs from the cluster's.
                odd = subject.where_image(head) if keys == ("image",) else keys
                yield from _mismatch(odd, pod_type.name, image, head_image)
    for layer in subject.all_layers():
        for group in ("containers", "initContainers"):
            for keys, container in entries(subject.written, (*layer, *POD, group)):
                if keys != (*layer, *RAY_CONTAINER) and container.get("image"):
                    yield from check_reference((*keys, "image"), container["image"])


def check_reference(keys: Keys, reference: str) -> Iterator[Finding]:
    if unfilled := placeholder(keys, reference):
        yield unfilled
    elif not Image.parse(reference):
        message = f"{quoted(reference)} is not an image name that Kubernetes can pull."
        fix = "Write repository:tag, in lower case up to the tag."
        yield error("bad-image", keys, message, fix)


def _image_lost(subject: Subject, pod_type: ResolvedType) -> bool:
    return subject.lost(pod_type, "image") or subject.where_image(pod_type) in subject.dropped


def _age(keys: Keys, image: Image) -> Iterator[Finding]:
    if image.floats:
        message = (
            f"The tag {image.tag or 'latest'} moves, so a new worker may get another Ray than the "
            "head has, and fail to join."
        )
        yield warning("latest-tag", keys, message, f"Pin a version, as in {DEFAULT_IMAGE}.")
    if image.ray and image.ray < OLDEST_RAY:
        message = (
            f"The tag names Ray {version_text(image.ray)}, and the operator needs "
            f"{version_text(OLDEST_RAY)} or later."
        )
        fix = f"Use a newer image: `rayhelm convert FILE --image {DEFAULT_IMAGE}` moves a file."
        yield error("ray-too-old", keys, message, fix)


def _mismatch(keys: Keys, name: str, image: Image, head: Image) -> Iterator[Finding]:
    pairs = {"Ray": (image.ray, head.ray), "Python": (image.python, head.python)}
    for what, (own, heads) in pairs.items():
        if own and heads and any(a != b for a, b in zip(own, heads, strict=False)):
            message = (
                f"The image of {name} has {what} {version_text(own)} and the head's has "
                f"{version_text(heads)}, so its workers cannot join."
            )
            fix = "Use images of one Ray and one Python version."
            yield error("version-mismatch", keys, message, fix)
