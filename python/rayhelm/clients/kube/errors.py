"""A failed call to the API server, told in one line."""

import json
import re
from dataclasses import dataclass

from urllib3.exceptions import HTTPError

from rayhelm.errors import Forbidden, RayhelmError, Unavailable

_NO_RIGHT = re.compile(r'User "(?P<user>.*?)" cannot \w+ resource "')


class ApiError(RayhelmError):
    """`status` is the HTTP status, or 0 when the server gave no answer."""

    def __init__(self, status: int, message: str, verb: str, resource: str) -> None:
        super().__init__(message)
        self.status = status
        self.message = message
        self.verb = verb
        self.resource = resource

    @property
    def missing_right(self) -> bool:
        return isinstance(self, MissingRight)


class MissingRight(ApiError, Forbidden):
    """RBAC's 403, and not that of a quota or an admission rule."""


class NotLoggedIn(ApiError, Forbidden):
    """A 401."""


class ApiUnavailable(ApiError, Unavailable):
    """No answer, or one which says that the server cannot serve now."""


@dataclass(frozen=True)
class Action:
    """What a call does, in RBAC's terms."""

    verb: str
    resource: str
    namespace: str | None

    def answered(self, status: int, body: bytes) -> ApiError:
        """The error for a failed HTTP answer, from the server or a proxy before it."""
        try:
            reason = str(json.loads(body)["message"])
        except (ValueError, KeyError, TypeError):
            reason = f"The Kubernetes API server answered with status {status}."
        return self.refused(status, reason)

    def refused(self, status: int, reason: str) -> ApiError:
        """The error for an answer of the server's, which gave `reason`."""
        reason = " ".join(reason.split())
        denial = _NO_RIGHT.search(reason) if status == 403 else None
        if denial and denial["user"] == "system:anonymous":
            reason = (
                "The Kubernetes API server got no credentials. Log in again, or mend the user "
                "of the kubeconfig's context."
            )
        elif denial:
            where = f"in namespace {self.namespace}" if self.namespace else "cluster-wide"
            reason = (
                f"{denial['user']} may not {self.verb} {self.resource} {where}. "
                "Ask an administrator for that right."
            )
        elif status == 401:
            reason = "The Kubernetes API server does not accept the credentials. Log in again."
        elif status == 404 and self.verb in ("list", "watch"):
            reason = f"The API server does not know {self.resource}. Install its CRD."
        kind = ApiUnavailable if status >= 500 or status == 429 else ApiError
        kind = MissingRight if denial else NotLoggedIn if status == 401 else kind
        return kind(status, reason, self.verb, self.resource)

    def unanswered(self, host: str, cause: Exception) -> ApiError:
        """The error for a server that could not be reached, or fell silent."""
        root: BaseException = cause
        # urllib3 1.26 does not name its errors' causes.
        while deeper := root.__cause__ or (isinstance(root, HTTPError) and root.__context__):
            root = deeper
        why = getattr(root, "strerror", None) or " ".join(str(root).split())
        message = f"Cannot reach the Kubernetes API server at {host}: {why}."
        return ApiUnavailable(0, message, self.verb, self.resource)
