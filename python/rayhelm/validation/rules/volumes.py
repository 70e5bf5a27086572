"""Volumes and mounts that miss each other. A webhook may add the other half, so these only warn."""

from collections.abc import Iterator

from rayhelm.api.keys import entries
from rayhelm.validation.findings import Finding, quoted, warning
from rayhelm.validation.rules.subject import POD, RAY_CONTAINER, Subject

# The operator adds and mounts these.
_OURS = {"dshm", "rayhelm", "rayhelm-tmp"}


def check(subject: Subject) -> Iterator[Finding]:
    if subject.dropped:
        return
    mounted_somewhere = set(_OURS)
    for pod_type in subject.cluster.types:
        spec = pod_type.pod["spec"]
        mounted = {
            str(use.get("name"))
            for container in (*spec["containers"], *spec.get("initContainers", []))
            for key in ("volumeMounts", "volumeDevices")
            for _, use in entries(container, (key,))
            if isinstance(use, dict)
        }
        mounted_somewhere |= mounted
        volumes = {volume["name"] for volume in spec.get("volumes", [])}
        for name in sorted(mounted - volumes - _OURS):
            keys = subject.where(pod_type, ("volumeMounts",), (*RAY_CONTAINER, "volumeMounts"), POD)
            message = f"No volume is named {quoted(name)}, so Kubernetes refuses the pod."
            yield warning("volume-mismatch", keys, message, "Add it to `volumes`.")
    for layer in subject.all_layers():
        for place in ((*layer, "volumes"), (*layer, *POD, "volumes")):
            for keys, volume in entries(subject.written, place):
                if str(volume["name"]) not in mounted_somewhere:
                    message = f"No container mounts the volume {quoted(volume['name'])}."
                    yield warning("volume-mismatch", keys, message, "Add it to `volumeMounts`.")
