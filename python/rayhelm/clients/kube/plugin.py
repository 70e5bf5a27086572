"""A kubeconfig's `exec`: a program that prints credentials."""

import json
import math
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from rayhelm.api.times import seconds_of
from rayhelm.errors import UserError

_RENEW_EARLY_SECONDS = 300
_EXTENSION = "client.authentication.k8s.io/exec"


class Plugin:
    def __init__(self, settings: dict[str, Any], folder: Path, cluster: dict[str, Any]) -> None:
        self._settings = settings
        self._folder = folder
        self._cluster = cluster
        self._renew()

    def authorization(self) -> dict[str, str]:
        if time.time() >= self._due:
            self._renew()
        token = self._status.get("token")
        return {"authorization": f"Bearer {token.strip()}"} if token else {}

    def certificate_and_key(self) -> tuple[bytes | None, bytes | None]:
        certificate, key = (self._status.get(f"client{x}Data") for x in ("Certificate", "Key"))
        return (certificate.encode(), key.encode()) if certificate and key else (None, None)

    def _renew(self) -> None:
        self._status = self._run()
        if not (self._status.get("token") or all(self.certificate_and_key())):
            raise self._error("gave neither a token nor a certificate with its key")
        left = (seconds_of(self._status.get("expirationTimestamp")) or math.inf) - time.time()
        self._due = time.time() + max(left - _RENEW_EARLY_SECONDS, left / 2)

    def _run(self) -> dict[str, Any]:
        settings, at_terminal = self._settings, sys.stdout.isatty()
        spec: dict[str, Any] = {"interactive": at_terminal}
        if settings.get("provideClusterInfo"):
            extensions = {x["name"]: x["extension"] for x in self._cluster.get("extensions") or []}
            spec["cluster"] = self._cluster | {"config": extensions.get(_EXTENSION)}
        request = {"apiVersion": settings["apiVersion"], "kind": "ExecCredential", "spec": spec}
        env = {each["name"]: each["value"] for each in settings.get("env") or []}
        try:
            done = subprocess.run(
                [settings["command"], *(settings.get("args") or [])],
                stdout=subprocess.PIPE,
                # It may ask the user to log in.
                stderr=None if at_terminal else subprocess.PIPE,
                cwd=self._folder,
                env=os.environ | env | {"KUBERNETES_EXEC_INFO": json.dumps(request, default=str)},
                text=True,
            )
        except FileNotFoundError as error:
            hint = settings.get("installHint") or "Install it, or put it on PATH."
            raise self._error("is not installed", hint) from error
        if done.returncode:
            said = (done.stderr or "").strip().rstrip(".")
            raise self._error(f"failed: {said}" if said else "failed")
        try:
            return dict(json.loads(done.stdout)["status"] or {})
        except (ValueError, KeyError, TypeError) as error:
            raise self._error("failed: failed to decode what it printed") from error

    def _error(
        self, cause: str, fix: str = "Log in again, and see that kubectl works."
    ) -> UserError:
        text = f"The kubeconfig's credential plugin {self._settings['command']} {cause}. {fix}"
        return UserError(" ".join(text.split()))
