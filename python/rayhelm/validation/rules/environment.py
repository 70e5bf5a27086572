"""Environment variables: the user's own, and the Redis address that becomes one."""

import re
from collections.abc import Iterator

from rayhelm.api.keys import Keys, entries
from rayhelm.api.quantity import scalar_text
from rayhelm.validation.findings import Finding, error, quoted, warning
from rayhelm.validation.rules.placeholders import placeholder
from rayhelm.validation.rules.subject import RAY_CONTAINER, Subject

# The operator sets these, whatever the user says. Each has a key that does the same.
OPERATOR_VARIABLES = {
    "RAY_AUTH_MODE": "auth.enabled",
    "RAY_AUTH_TOKEN": "auth.existingSecret",
    "RAY_OVERRIDE_RESOURCES": "rayResources",
}


def check(subject: Subject) -> Iterator[Finding]:
    for layer in subject.all_layers():
        for env in ((*layer, "env"), (*layer, *RAY_CONTAINER, "env")):
            for keys, entry in entries(subject.written, env):
                name = entry["name"] if isinstance(keys[-1], int) else keys[-1]
                yield from _variable(keys, scalar_text(name))
    if redis := subject.cluster.spec.fault_tolerance.redis:
        keys = ("faultTolerance", "redis", "address")
        if unfilled := placeholder(keys, redis.address):
            yield unfilled
        elif not re.fullmatch(r"(rediss?://)?[^\s/@]+:\d{1,5}", redis.address):
            # Not quoted, since such an address may hold a password.
            message = "Ray needs the address as host:port, with no user, password or database."
            yield error("bad-value", keys, message, "Write, for instance, redis:6379.")


def _variable(keys: Keys, name: str) -> Iterator[Finding]:
    if not name or "=" in name or not (name.isascii() and name.isprintable()):
        message = f"{quoted(name)} is not valid as an environment variable's name."
        yield error("bad-name", keys, message, "Use letters, digits and '_'.")
    elif name in OPERATOR_VARIABLES:
        message = f"The operator decides {name}, so this has no effect."
        yield warning("ignored-key", keys, message, f"Use {OPERATOR_VARIABLES[name]}.")
