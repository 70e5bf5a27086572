"""`--image`: moves a cluster to another Ray."""

import re

from rayhelm.api.cluster import DEFAULT_HEAD_MEMORY, ResolvedType
from rayhelm.api.images import Image
from rayhelm.api.quantity import parse_quantity
from rayhelm.convert.draft import Draft, other_containers, pod_spec, ray_container
from rayhelm.convert.start_commands import update_flags
from rayhelm.validation.rules.sizes import SMALLEST_HEAD_MEMORY

_INSTALLS_RAY = re.compile(r"\binstall\b.*(\bray(\[.*\])?['\"]?([=<>~ ]|$)|/ray-\d)")
_SMALLEST_MEANT = 2**20


def move_to_image(draft: Draft, image: str) -> None:
    owners = [draft.values]
    for layer in draft.layers():
        owners += [layer, ray_container(pod_spec(layer))]
    old = [owner["image"] for owner in owners if "image" in owner]
    for owner in owners:
        if owner.get("image") == image:
            del owner["image"]
        owner.drop("image", f"Replaced by {image}.")
    draft.values["image"] = image
    for layer in draft.layers():
        for container in other_containers(pod_spec(layer)):
            if container.get("image") in old and container["image"] != image:
                container["image"] = image
                container.note("image", f"Replaced by {image}.")
        for key in ("setupCommands", "workerSetupCommands"):
            commands = layer.get(key)
            if isinstance(commands, list) and any(map(_INSTALLS_RAY.search, map(str, commands))):
                layer.note(key, "Check the setup commands: one installs a Ray over the image's.")
    update_flags(draft)
    if {_repository(str(each)) for each in old} - {_repository(image)}:
        draft.values.report.note(
            "Check that the new image has your code, and all that your commands call."
        )


def raise_small_head(draft: Draft) -> None:
    """Call it on a draft whose values have the right types."""
    head = draft.resolved().head
    if head.name not in draft.pod_types or not _is_too_small(head):
        return
    own = draft.pod_types[head.name]
    places = []
    for holder in (own, ray_container(pod_spec(own))):
        for bound in ("requests", "limits"):
            sizes = holder.section("resources", bound)
            if sizes.pop("memory", None) is not None:
                places.append(sizes.place_of("memory"))
        holder.section("resources").omit_empty()
    places = places or [own.place_of("memory")]
    own["memory"] = DEFAULT_HEAD_MEMORY
    own.places.pop("memory", None)
    message = (
        f"Raised the head's memory to {DEFAULT_HEAD_MEMORY}: today's Ray needs more than it had."
    )
    own.report.note(message, *places)


def _is_too_small(head: ResolvedType) -> bool:
    limit = head.container["resources"].get("limits", {}).get("memory", "0")
    # Below a megabyte the unit is missing, which the rules report.
    return _SMALLEST_MEANT <= (parse_quantity(limit) or head.size.memory) < SMALLEST_HEAD_MEMORY


def _repository(reference: str) -> str:
    image = Image.parse(reference)
    return image.repository if image else reference
