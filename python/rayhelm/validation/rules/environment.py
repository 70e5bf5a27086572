"""Environment variables: the user's own, and the Redis address that becomes one."""

import re
from collections.abc import Iterator

from rayhelm.api.cluster import ResolvedType
from rayhelm.api.commands import ray_start_flags
from rayhelm.api.keys import Keys, entries
from rayhelm.api.quantity import scalar_text
from rayhelm.validation.findings import Finding, error, quoted, warning
from rayhelm.validation.rules.placeholders import placeholder
from rayhelm.validation.rules.room import types_that_start
from rayhelm.validation.rules.subject import RAY_CONTAINER, Subject, start_commands_key

# The operator sets these, whatever the user says. Each has a key that does the same.
OPERATOR_VARIABLES = {
    "RAY_AUTH_MODE": "auth.enabled",
    "RAY_AUTH_TOKEN": "auth.existingSecret",
    "RAY_OVERRIDE_RESOURCES": "rayResources",
}
_TLS = "RAY_USE_TLS"
_TLS_IN_A_COMMAND = re.compile(rf"""^[^#\n]*\b{_TLS}=["']?(1|(?i:true))\b""", re.MULTILINE)


def check(subject: Subject) -> Iterator[Finding]:
    for layer in subject.all_layers():
        for env in ((*layer, "env"), (*layer, *RAY_CONTAINER, "env")):
            for keys, entry in entries(subject.written, env):
                name = entry["name"] if isinstance(keys[-1], int) else keys[-1]
                yield from _variable(keys, scalar_text(name))
    for pod_type in types_that_start(subject.cluster):
        yield from _tls(subject, pod_type)
    if redis := subject.cluster.spec.fault_tolerance.redis:
        keys = ("faultTolerance", "redis", "address")
        if unfilled := placeholder(keys, redis.address):
            yield unfilled
        elif not re.fullmatch(r"(rediss?://)?[^\s/@]+:\d{1,5}", redis.address):
            # Not quoted, since such an address may hold a password.
            message = "Ray needs the address as host:port, with no user, password or database."
            yield error("bad-value", keys, message, "Write, for instance, redis:6379.")


def _tls(subject: Subject, pod_type: ResolvedType) -> Iterator[Finding]:
    message = (
        f"With {_TLS} neither the operator nor the kubelet can talk to Ray: the cluster never "
        "scales, and its head is killed about once a minute."
    )
    fix = "Remove it. To encrypt the traffic between pods, use a service mesh and mesh.enabled."
    values = {each["name"]: each.get("value", "") for each in pod_type.container.get("env", [])}
    if values.get(_TLS, "").lower() in ("1", "true"):
        yield error("ray-tls", subject.where_variable(pod_type, _TLS), message, fix)
    # Each command has a shell of its own, so only the one that starts Ray counts.
    elif any(_TLS_IN_A_COMMAND.search(x) and ray_start_flags([x]) for x in pod_type.start_commands):
        yield error("ray-tls", (start_commands_key(pod_type),), message, fix)


def _variable(keys: Keys, name: str) -> Iterator[Finding]:
    if not name or "=" in name or not (name.isascii() and name.isprintable()):
        message = f"{quoted(name)} is not valid as an environment variable's name."
        yield error("bad-name", keys, message, "Use letters, digits and '_'.")
    elif name in OPERATOR_VARIABLES:
        message = f"The operator decides {name}, so this has no effect."
        yield warning("ignored-key", keys, message, f"Use {OPERATOR_VARIABLES[name]}.")
