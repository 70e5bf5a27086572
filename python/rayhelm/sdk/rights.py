"""Asks for a right before anything is created, and says how to get it."""

import os
import shlex

from rayhelm.clients.kube import RAYRUNS, Kind
from rayhelm.clients.kube.errors import Action
from rayhelm.errors import Forbidden
from rayhelm.sdk.target import Target

_REVIEWS = Kind("authorization.k8s.io/v1", "SelfSubjectAccessReview", "selfsubjectaccessreviews")
_READING = ("get", "list", "watch")


def require(target: Target, verb: str, kind: Kind) -> None:
    """Where the server will not say, the call itself will."""
    asked = {"namespace": target.namespace, "verb": verb, "resource": kind.plural}
    spec = {"resourceAttributes": asked | {"group": kind.api_version.rpartition("/")[0]}}
    action, transport = Action("create", _REVIEWS.resource, None), target.kube.transport
    review = _REVIEWS.manifest({}, spec)
    answer = transport.send(action, _REVIEWS.path(None), body=review, tolerate=[403, 404])
    if answer.status < 300 and not transport.decode(action, answer.data)["status"]["allowed"]:
        raise Forbidden(
            f"{target.user()} may not {verb} {kind.resource} in namespace {target.namespace}. "
            f"Ask an administrator for that right. {how_to_grant(target, verb, kind)}"
        )


def how_to_grant(target: Target, verb: str, kind: Kind) -> str:
    """Those on RayRuns come together, so that the next command does not fail on another."""
    verbs = dict.fromkeys([verb, *(_READING if kind == RAYRUNS else ())])
    if kind == RAYRUNS and verb == "create":
        verbs["patch"] = None
    name = f"rayhelm-{kind.plural}-{os.urandom(3).hex()}"
    create = ["kubectl", "-n", target.namespace, "create"]
    role = [*create, "role", name, f"--verb={','.join(verbs)}", f"--resource={kind.resource}"]
    binding = [*create, "rolebinding", name, f"--role={name}", f"--user={target.user()}"]
    return f"This grants it:\n  {shlex.join(role)} && {shlex.join(binding)}"
