"""One HTTP call for each method. Trying again is the caller's business."""

import json
from collections.abc import Callable, Collection, Generator, Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any
from urllib.parse import quote, urlencode

import urllib3

from rayhelm.clients.dashboard.model import RayJob, Submission
from rayhelm.clients.dashboard.serve import ServeState
from rayhelm.errors import Unavailable

MOST_PACKAGE_BYTES = 100 * 2**20
TOKEN_REFUSED = (
    "Ray's dashboard does not accept the token, or its absence. A head keeps the token that it "
    "started with: if its Secret has changed since, put the old token back, or wait for a new head."
)

_CONNECT_SECONDS = 2.0
_ANSWER_SECONDS = 20.0
# For a package to be stored, and for the next bytes of a log.
_TRANSFER_SECONDS = 600
_PIECE_BYTES = 2**18
_LAST_LINES = 5000
_SERVE_PATH = "/api/serve/applications/"
_SERVE_START_SECONDS = 120
_LIVE_ACTOR_STATES = ("ALIVE", "RESTARTING", "PENDING_CREATION")
# The most that Ray lists. Its default is 100.
_MOST_ACTORS = 10_000


class DashboardError(Unavailable):
    """`status` is the HTTP status, or 0 when there was no answer."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class NotConnected(DashboardError):
    """So the request has had no effect."""


class TokenRefused(DashboardError):
    """The token had just been read, so reading it again will not help."""


class Dashboard:
    """Safe to share between threads.

    A head keeps its token when the Secret changes. So `token` is asked only until the head accepts
    one, and again once that is refused. An upload fails when it stalls for `patience_seconds`.
    """

    def __init__(
        self,
        address: str,
        token: Callable[[], str | None],
        patience_seconds: float = _TRANSFER_SECONDS,
    ) -> None:
        self._address = address
        self._token = token
        self._accepted: dict[str, str] | None = None
        self._stall_seconds = max(min(patience_seconds, _TRANSFER_SECONDS), _ANSWER_SECONDS)
        self._pool = urllib3.PoolManager(maxsize=2)
        self._marks_chunks: bool | None = None

    def session(self) -> str | None:
        """Changes when a head starts without the old one's records. Older Ray does not say."""
        name: str | None = self._json(self._call("GET", "/api/version")).get("session_name")
        return name

    def jobs(self) -> list[RayJob]:
        """Those that were submitted, without the drivers that connected by themselves."""
        found = self._json(self._call("GET", "/api/jobs/"))
        return [RayJob.of(each) for each in found if each.get("submission_id")]

    def drivers(self) -> list[str]:
        """The ids of those that connected by themselves and still run, Ray Client's too."""
        found = self._json(self._call("GET", "/api/jobs/"))
        return [x["job_id"] for x in found if (x["type"], x["status"]) == ("DRIVER", "RUNNING")]

    def actors(self) -> list[str]:
        """The classes of live actors, but for Ray's own helpers."""
        path = f"/api/v0/actors?limit={_MOST_ACTORS}&filter_keys=state&filter_predicates=%3D"
        answers = (self._call("GET", f"{path}&filter_values={x}") for x in _LIVE_ACTOR_STATES)
        found = [each for x in answers for each in self._json(x)["data"]["result"]["result"]]
        names = ((each["class_name"], each.get("ray_namespace") or "") for each in found)
        own = [name for name, space in names if "_" not in (name[:1], space[:1])]
        return [name for name in own if name != "JobSupervisor"]

    def job(self, job_id: str) -> RayJob | None:
        response = self._call("GET", _job_path(job_id), tolerate=[404])
        details = {} if response.status == 404 else self._json(response)
        return RayJob.of(details) if details.get("submission_id") else None

    def submit(self, job_id: str, submission: Submission) -> None:
        """Starts nothing if the head already has a job of that id."""
        body = json.dumps(submission.body(job_id)).encode()
        response = self._call("POST", "/api/jobs/", body=body, tolerate=[500])
        if response.status == 500 and b"already exists" not in response.data:
            # The head wraps its agent's refusal in an error of its own.
            raise _refusal(400 if b"status code 400" in response.data else 500, response.data)

    def stop(self, job_id: str) -> None:
        """Returns before the job has ended, and does not end one that waits for a node."""
        self._call("POST", f"{_job_path(job_id)}/stop", tolerate=[404])

    def serve_details(self) -> Any:
        return self._json(self._call("GET", _SERVE_PATH))

    def serve_state(self) -> ServeState:
        details = self.serve_details()
        try:
            return ServeState.of(details)
        except (KeyError, TypeError, AttributeError) as cause:
            raise DashboardError(502, f"{self._address} does not answer as Serve would.") from cause

    def deploy(self, config: Mapping[str, Any]) -> None:
        """Returns before the applications run, and removes those that an earlier config had."""
        timeout = _answer_within(_SERVE_START_SECONDS)
        body = json.dumps(config).encode()
        response = self._call("PUT", _SERVE_PATH, body=body, timeout=timeout, tolerate=[400])
        if response.status == 400:
            # Its last line is only a link, and the lines before name the keys.
            said = response.data.decode(errors="replace").strip()
            raise DashboardError(400, f"Serve refuses the config: {said}")

    def wake(self) -> None:
        """For a sleeping cluster's waker, which listens in the dashboard's place."""
        self._call("GET", "/-/wake", tolerate=[404])

    def keep_package(self, name: str) -> bool:
        """Keeps `gcs://NAME` for ten more minutes, if the head has it."""
        return bool(self._call("GET", _package_path(name), tolerate=[404]).status != 404)

    def upload(self, name: str, archive: bytes, on_sent: Callable[[int], object]) -> None:
        """Keeps the archive as `gcs://NAME` for ten minutes, and then while a job uses it."""
        if self.keep_package(name):
            return

        def pieces() -> Iterator[bytes]:
            for start in range(0, len(archive), _PIECE_BYTES):
                yield archive[start : start + _PIECE_BYTES]
                on_sent(min(start + _PIECE_BYTES, len(archive)))

        length = {"Content-Length": str(len(archive))}
        # A connection's time limit also bounds each write, and an uplink can be slow.
        timeout = urllib3.Timeout(connect=self._stall_seconds, read=self._stall_seconds)
        self._call("PUT", _package_path(name), body=pieces(), headers=length, timeout=timeout)

    def log(self, job: RayJob, follow: bool = False) -> Generator[bytes, None, None]:
        """A started job's log from its first byte. With `follow` it outlasts the job.

        The Jobs API's own routes decode the log, and fail on one that is not UTF-8.
        """
        return self._read_log(_file(job.node, f"job-driver-{job.id}.log"), follow=follow)

    def log_end(self, node: str, job_id: str, most_bytes: int) -> bytes:
        end = b""
        for chunk in self._read_log(_file(node, f"job-driver-{job_id}.log"), lines=_LAST_LINES):
            end = (end + chunk)[-most_bytes:]
        return end

    def log_file(self, node: str, name: str) -> bytes:
        return b"".join(self._read_log(_file(node, name)))

    def actor_log(
        self, node: str, actor: str, stream: str, follow: bool
    ) -> Generator[bytes, None, None]:
        """`stream` is `out` or `err`."""
        return self._read_log({"node_id": node, "actor_id": actor, "suffix": stream}, follow=follow)

    def _read_log(
        self, source: Mapping[str, object], *, follow: bool = False, lines: int = -1
    ) -> Generator[bytes, None, None]:
        response = self._open_log(source, follow, lines)
        with closing(response), self._network():
            for chunk in response.stream(None):
                if chunk[:1] in (b"0", b"1") and self._has_marks(source):
                    if chunk[:1] == b"0":
                        raise _refusal(500, chunk[1:])
                    chunk = chunk[1:]
                yield chunk

    def _has_marks(self, source: Mapping[str, object]) -> bool:
        """Older Ray answers 200 even for a missing file, and begins each chunk with 1 or 0."""
        if self._marks_chunks is None:
            missing = _file(source["node_id"], "no-such.log")
            with closing(self._open_log(missing, False, -1, 500)) as response:
                self._marks_chunks = response.status == 200
        return self._marks_chunks

    def _open_log(
        self, source: Mapping[str, object], follow: bool, lines: int, *tolerate: int
    ) -> Any:
        query = {**source, "lines": lines, "timeout": _TRANSFER_SECONDS}
        path = f"/api/v0/logs/{'stream' if follow else 'file'}?{urlencode(query)}"
        timeout = _answer_within(_TRANSFER_SECONDS if follow else _ANSWER_SECONDS)
        path += "&interval=0.2" if follow else ""
        return self._call("GET", path, tolerate=tolerate, timeout=timeout, preload_content=False)

    def _call(self, method: str, path: str, tolerate: Collection[int] = (), **options: Any) -> Any:
        options.setdefault("timeout", _answer_within(_ANSWER_SECONDS))
        accepted = self._accepted
        credentials = self._read_credentials() if accepted is None else accepted
        options["headers"] = options.get("headers", {}) | credentials
        with self._network():
            response = self._pool.urlopen(
                method, self._address + path, retries=False, redirect=False, **options
            )
            if response.status in (401, 403):
                self._accepted = None
                response.drain_conn()
                if accepted is None:
                    raise TokenRefused(response.status, TOKEN_REFUSED)
                raise DashboardError(response.status, "Ray's dashboard now has another token.")
            if response.status >= 300 and response.status not in tolerate:
                raise _refusal(response.status, response.data)
        self._accepted = credentials
        return response

    def _read_credentials(self) -> dict[str, str]:
        token = self._token()
        return {"Authorization": f"Bearer {token}"} if token else {}

    def _json(self, response: Any) -> Any:
        try:
            return json.loads(response.data)
        except ValueError as cause:
            raise DashboardError(502, f"{self._address} does not answer as Ray would.") from cause

    @contextmanager
    def _network(self) -> Iterator[None]:
        try:
            yield
        except (urllib3.exceptions.HTTPError, OSError) as cause:
            is_early = isinstance(cause, urllib3.exceptions.ConnectTimeoutError)
            error = NotConnected if is_early else DashboardError
            raise error(0, "Ray's dashboard does not answer.") from cause


def _answer_within(seconds: float) -> urllib3.Timeout:
    return urllib3.Timeout(connect=_CONNECT_SECONDS, read=seconds)


def _file(node: object, name: str) -> dict[str, object]:
    return {"node_id": node, "filename": name}


def _package_path(name: str) -> str:
    return f"/api/packages/gcs/{quote(name, safe='')}"


def _job_path(job_id: str) -> str:
    return f"/api/jobs/{quote(job_id, safe='')}"


def _refusal(status: int, body: bytes) -> DashboardError:
    # Ray sends whole tracebacks, whose last line has the cause.
    lines = body.decode(errors="replace").strip(". \n").splitlines() or [f"status {status}"]
    return DashboardError(status, f"Ray's dashboard answered: {lines[-1][:500]}")
