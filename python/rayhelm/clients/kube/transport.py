"""One HTTP call to the API server: credentials, time limit, and patience with 429."""

import json
import random
import threading
import time
from collections.abc import Callable, Collection, Mapping
from typing import Any
from urllib.parse import urlencode

import pydantic_core
import urllib3

from rayhelm.clients.kube import discovery
from rayhelm.clients.kube.connections import Response, open_pool
from rayhelm.clients.kube.errors import Action, ApiError
from rayhelm.errors import Forbidden

TIMEOUT_SECONDS = 30.0
NETWORK_ERRORS = (urllib3.exceptions.HTTPError, OSError)

_CONNECT_SECONDS = 5.0
_ATTEMPTS = 8
# Room for 32 calls beside the watches. A call beyond that opens a connection rather than wait.
_POOL_SIZE = 48
_METHODS = {"create": "POST", "update": "PUT", "patch": "PATCH", "delete": "DELETE"}
_JSON = "application/json"
# Nobody reads what was deleted, and sending a whole pod back is a sixth of the server's work.
_ACCEPT = {"delete": f"{_JSON};as=PartialObjectMetadata;g=meta.k8s.io;v=v1,{_JSON}"}


class Transport:
    def __init__(
        self,
        context: str | None,
        kubeconfig: str | None,
        on_error: Callable[[ApiError], object] | None,
    ) -> None:
        self._kubeconfig = kubeconfig
        self._on_error = on_error
        self._lock = threading.Lock()
        self._load(context)

    def _load(self, context: str | None) -> None:
        found = discovery.load(context, self._kubeconfig)
        self._pool = open_pool(found, _POOL_SIZE)
        self.credentials = found

    @property
    def host(self) -> str:
        return self.credentials.host

    def headers(self) -> dict[str, str]:
        """The headers of every call. Asking for the token refreshes it when it is due."""
        try:
            with self._lock:
                authorization = self.credentials.authorization()
        except OSError as error:
            raise Forbidden(f"Cannot refresh the Kubernetes credentials: {error}") from error
        return {"User-Agent": "rayhelm", **authorization}

    def send(
        self,
        action: Action,
        path: str,
        *,
        query: Mapping[str, object] | None = None,
        body: object = None,
        content_type: str = _JSON,
        accept: str = _JSON,
        timeout: float = TIMEOUT_SECONDS,
        tolerate: Collection[int] = (),
    ) -> Response:
        """Returns a success or a tolerated refusal. `timeout` covers the retries too."""
        deadline = time.monotonic() + timeout
        target = f"{path}?{urlencode(query)}" if query else path
        data = None if body is None else json.dumps(body, separators=(",", ":")).encode()
        forms = {"Accept": _ACCEPT.get(action.verb, accept), "Content-Type": content_type}
        attempt = 0
        while True:
            attempt += 1
            response = self._once(action, target, data, forms, deadline)
            if response.status < 300 or response.status in tolerate:
                return response
            error = self.counted(action.answered(response.status, response.data))
            if response.status == 401 and attempt == 1:
                self.reload_credentials()
                continue
            pause = _retry_after(response)
            out_of_time = time.monotonic() + pause >= deadline
            if response.status != 429 or attempt == _ATTEMPTS or out_of_time:
                raise error
            time.sleep(pause)

    def reload_credentials(self) -> None:
        """Picks up a new login or a rotated token file, which carry no expiry to act on."""
        with self._lock:
            self._load(self.credentials.context)

    def _once(
        self,
        action: Action,
        target: str,
        data: bytes | None,
        forms: dict[str, str],
        deadline: float,
    ) -> Response:
        headers = self.headers() | forms
        left = max(deadline - time.monotonic(), 0.1)
        try:
            response = self._pool.urlopen(
                _METHODS.get(action.verb, "GET"),
                self.host + target,
                body=data,
                headers=headers,
                timeout=urllib3.Timeout(connect=min(left, _CONNECT_SECONDS), read=left),
                retries=False,
                redirect=False,
                preload_content=False,
            )
            if action.verb != "watch" or response.status != 200:
                response.read(cache_content=True)
        except NETWORK_ERRORS as cause:
            raise self.lost(action, cause) from cause
        return response

    def lost(self, action: Action, cause: Exception) -> ApiError:
        """The error for a broken connection."""
        # Its idle neighbours are likely dead too, and each would cost a call its whole timeout.
        self._pool.clear()
        return self.counted(action.unanswered(self.credentials.route, cause))

    def counted(self, error: ApiError) -> ApiError:
        if self._on_error is not None:
            self._on_error(error)
        return error

    def decode(self, action: Action, data: bytes) -> Any:
        try:
            # Faster than `json`, which counts with a watch event for each of many pods.
            return pydantic_core.from_json(data)
        except ValueError as cause:
            reason = f"{self.host} does not answer in JSON, as a Kubernetes API server would."
            raise self.counted(action.refused(502, reason)) from cause


def _retry_after(response: Response) -> float:
    """The server's pause, a little stretched so that throttled callers do not return together."""
    asked = response.headers.get("Retry-After", "")
    return (int(asked) if asked.isdecimal() else 1) + random.uniform(0, 0.25)
