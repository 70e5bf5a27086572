"""What the readers of whole Pods have in common."""

from rayhelm.convert.draft import pod_spec, ray_container
from rayhelm.convert.fields import Fields


def add_pod_type(values: Fields, name: str, pod_type: Fields) -> None:
    """Add a type that the input has in a list, where names can be missing or repeated."""
    types = values.made("podTypes")
    if not name or name in types:
        message = f"Another pod type is also named {name}." if name else "This has no name."
        values.report.refuse("bad-name", pod_type.place, message, "Give each its own name.")
    types.put(name, pod_type, pod_type.place)


def note_missing_size(pod_type: Fields) -> None:
    ray = ray_container(pod_spec(pod_type))
    resources = ray.section("resources")
    named = {*resources.section("requests"), *resources.section("limits")}
    if ray and not {"cpu", "memory"} <= named:
        ray.note(
            "resources",
            "It leaves CPU or memory open. The pod is now limited to the default: 1 CPU, and 2Gi "
            "on the head or 1Gi on a worker.",
        )
