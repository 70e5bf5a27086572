"""`tls`, and Ray's own variables for it."""

import re
from collections.abc import Iterator

from rayhelm.api import labels, tls
from rayhelm.api.cluster import ResolvedType
from rayhelm.api.commands import ray_start_flags
from rayhelm.validation.findings import Finding, error
from rayhelm.validation.rules.room import types_that_start
from rayhelm.validation.rules.subject import Subject, start_commands_key

_IN_A_COMMAND = re.compile(rf"""^[^#\n]*\b{tls.SWITCH}=["']?(1|(?i:true))\b""", re.MULTILINE)
_OR_OURS = "Or set `tls: true` in place of it all."


def check(subject: Subject) -> Iterator[Finding]:
    cluster = subject.cluster
    ours = labels.tls_secret_name(cluster.name), labels.authority_secret_name(cluster.name)
    if cluster.tls and cluster.tls.existing_secret in ours:
        message = "The operator makes a Secret of this name."
        yield error("name-collision", ("tls", "existingSecret"), message, "Rename yours.")
    for pod_type in types_that_start(cluster):
        yield from _by_hand(subject, pod_type)


def _by_hand(subject: Subject, pod_type: ResolvedType) -> Iterator[Finding]:
    cluster, is_on = subject.cluster, tls.is_set_by_hand(pod_type)
    # Each command has a shell of its own, so only the one that starts Ray counts.
    is_hidden = any(
        _IN_A_COMMAND.search(x) and ray_start_flags([x]) for x in pod_type.start_commands
    )
    names = {each["name"] for each in pod_type.container.get("env", [])}
    if is_hidden and not (is_on or cluster.tls):
        message = f"The operator cannot see {tls.SWITCH} in a command, and so could not call Ray."
        yield error(
            "ray-tls", (start_commands_key(pod_type),), message, f"Move it to env. {_OR_OURS}"
        )
    elif cluster.tls:
        for name in sorted(names & {tls.SWITCH, *tls.SECRET_KEYS}):
            message, fix = f"With `tls`, the operator sets {name}.", "Remove one of the two."
            yield error("ray-tls", subject.where_variable(pod_type, name), message, fix)
    elif is_on != tls.is_set_by_hand(cluster.head):
        message = f"{pod_type.name} and the head differ in {tls.SWITCH}, so it could not join."
        place = subject.where_variable(pod_type if is_on else cluster.head, tls.SWITCH)
        yield error("ray-tls", place, message, f"Set it in podDefaults. {_OR_OURS}")
    elif (
        is_on
        and pod_type.is_head
        and not (tls.client_files(cluster) and names >= {*tls.SECRET_KEYS})
    ):
        message = (
            "The operator needs a certificate too. It takes one from the Secrets that the head "
            f"mounts, or signs one with the key in the Secret that {tls.AUTHORITY} is from."
        )
        fix = f"Set {', '.join(tls.SECRET_KEYS)} in env, with the first in a Secret. {_OR_OURS}"
        yield error("ray-tls", subject.where_variable(pod_type, tls.SWITCH), message, fix)
