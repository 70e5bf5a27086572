"""The head keeps each build of packages, so that one pod makes it and all others copy it.

A caller's first message has Ray's token, and may ask for one of these. Else it gets the program.

    take     Sends the build of `key`. If there is none, it is the caller's turn to offer one.
    improve  Takes another offer for `key`, in place of the first.
    watch    Sends a report on each build of `packages`, and again at each change.
"""

from __future__ import annotations

import hmac
import os
import socket
import socketserver
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from rayhelm.in_pod.supervisor.build import Build
from rayhelm.in_pod.supervisor.messages import encoded, receive, wait_while_alive
from rayhelm.in_pod.supervisor.node import HEAD, IS_IPV6
from rayhelm.in_pod.supervisor.notes import ORDER_FILE, SPEC_FILE, read_note
from rayhelm.in_pod.supervisor.plan import BUILDS_PORT

# As much as Ray itself keeps of such environments on a node.
MOST_BYTES_OF_RUNS = 10 * 2**30
_GREETING_SECONDS, _LONGEST_GREETING = 10, 4096


class BuildStore(socketserver.ThreadingTCPServer):
    address_family = socket.AF_INET6 if IS_IPV6 else socket.AF_INET
    allow_reuse_address = daemon_threads = True
    request_queue_size = 1024

    def __init__(self, program: str, notes: Path, port: int = BUILDS_PORT) -> None:
        super().__init__((HEAD, port), socketserver.BaseRequestHandler)
        self._program, self._notes = program, notes
        self._changed = threading.Condition()
        self._builds: dict[str, tuple[Build, int]] = {}
        """Each with its size. The least recently used comes first."""
        self._reports: dict[str, dict[str, Any]] = {}
        """Only a build of `packages` has one. It lacks the versions until the build is made."""
        self._under_way: set[str] = set()
        self._unshared: set[str] = set()
        """A run's that its maker did not offer. Each pod then makes its own, and none waits."""
        threading.Thread(target=self.serve_forever, args=[3600], daemon=True).start()

    def finish_request(self, caller: Any, _: object) -> None:
        # A caller that hangs up, or is not one of ours, is no news for the pod's log.
        with suppress(OSError, ValueError, LookupError, TypeError):
            caller.settimeout(_GREETING_SECONDS)
            request = receive(caller, _LONGEST_GREETING)
            token = os.fsencode(os.environ.get("RAY_AUTH_TOKEN", "")).strip()
            if hmac.compare_digest(token, os.fsencode(request["token"]).strip()):
                wait_while_alive(caller)
                answers = {"take": self._take, "improve": self._accept, "watch": self._watch}
                answers.get(request.get("ask"), self._send_program)(caller, request)

    def _send_program(self, caller: socket.socket, _: Any) -> None:
        caller.sendall(self._program.encode())

    def _take(self, caller: socket.socket, request: Any) -> None:
        key, about = request["key"], request.get("about")
        with self._changed:
            self._changed.wait_for(lambda: key not in self._under_way - self._unshared)
            if found := self._builds.pop(key, None):
                self._builds[key] = found
            else:
                self._under_way.add(key)
                self._reports.update({key: about} if about else {})
                self._changed.notify_all()
        if found:
            caller.sendall(encoded({"isBuilt": True}))
            found[0].packing(caller.fileno()).wait()
            return
        try:
            caller.sendall(encoded({"isBuilt": False, **(self._order() if about else {})}))
            self._accept(caller, request)
        finally:
            with self._changed:
                self._under_way.discard(key)
                if key not in self._builds and not self._reports.pop(key, None):
                    self._unshared.add(key)
                self._changed.notify_all()

    def _order(self) -> dict[str, Any]:
        """What to build, and the versions that earlier builds of the same list have chosen."""
        order = read_note(self._notes / ORDER_FILE)
        with self._changed:
            builds = [*order["builds"], *(x for x in self._reports.values() if "versions" in x)]
        requirements = read_note(self._notes / SPEC_FILE)["packages"]
        return {**order, "builds": builds, "requirements": requirements}

    def _accept(self, caller: socket.socket, request: Any) -> None:
        key, offer = request["key"], receive(caller)
        is_here = offer["pod"] == os.environ["RAY_CLOUD_INSTANCE_ID"]
        caller.sendall(encoded({"isHere": is_here}))
        if is_here:
            build = Build(Path(offer["folder"]))
        else:
            build = Build.new_in(Path(os.environ.get("TMPDIR") or "/tmp")).unpack(caller.fileno())
        with self._changed:
            spent = [self._builds.pop(key)] if key in self._builds else []
            self._builds[key] = build, offer["size"]
            if key in self._reports:
                self._reports[key] = {**self._reports[key], **offer["report"]}
            spent += [self._builds.pop(each) for each in self._too_many()]
        for build, _ in spent:
            build.discard()

    def _too_many(self) -> list[str]:
        of_runs, oldest = [key for key in self._builds if key not in self._reports], []
        while of_runs[1:] and sum(self._builds[x][1] for x in of_runs) > MOST_BYTES_OF_RUNS:
            oldest.append(of_runs.pop(0))
        return oldest

    def _watch(self, caller: socket.socket, _: Any) -> None:
        told = None
        while True:
            with self._changed:
                while (reports := list(self._reports.values())) == told:
                    self._changed.wait()
            caller.sendall(encoded(told := reports))
