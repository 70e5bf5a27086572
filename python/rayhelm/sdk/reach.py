"""A link from this machine to a cluster's dashboard, through the API server."""

import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial

from rayhelm.clients.dashboard import Dashboard, DashboardError, TokenRefused
from rayhelm.clients.kube import ApiError
from rayhelm.clients.kube.forward import LocalPort
from rayhelm.errors import UserError
from rayhelm.jobs.link import Link
from rayhelm.jobs.output import Output
from rayhelm.sdk.head import Head


def terminal() -> Output:
    return Output(sys.stdout.buffer, sys.stderr.buffer)


class DashboardLink(Link):
    """It gives up when the token is refused, and when an outage lasts `patience_seconds`."""

    def __init__(self, head: Head, output: Output, patience_seconds: float) -> None:
        self.head = head
        self.patience_seconds = patience_seconds
        self._failures: list[UserError] = []
        self._why_no_tunnel = ""
        self._port = LocalPort(0, partial(head.dial, "dashboard"), self._failures.append)
        dashboard = Dashboard(f"http://127.0.0.1:{self._port.port}", head.token, patience_seconds)
        super().__init__(dashboard, output.say, self._check_tunnels)

    def close(self) -> None:
        self._port.close()

    def note_failure(self, error: DashboardError, seconds: float) -> None:
        if isinstance(error, TokenRefused):
            raise error
        self._check_tunnels()
        cause, self._why_no_tunnel = self._why_no_tunnel or error, ""
        if seconds >= self.patience_seconds:
            raise UserError(
                f"Gave up on cluster {self.head.cluster} after {seconds:.0f} s. {cause}"
            )

    def _check_tunnels(self) -> None:
        if not self._failures:
            return
        failure = self._failures.pop()
        self._failures.clear()
        with suppress(ApiError):
            # Asking raises if the cluster has gone.
            if self.head.stays_away(self.head.status()):
                raise failure
        self._why_no_tunnel = str(failure)
        self.head.tell(failure)


@contextmanager
def reach(head: Head, output: Output, patience_seconds: float) -> Iterator[DashboardLink]:
    """Waits for the first contact as long as `head` does. From then on the link waits."""
    head.dial("dashboard").close()
    head.patience_seconds = 0
    with closing(DashboardLink(head, output, patience_seconds)) as link:
        yield link
