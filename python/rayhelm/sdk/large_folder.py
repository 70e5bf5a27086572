"""The way of a working directory that is too large for a Secret."""

import time
from collections.abc import Callable
from dataclasses import replace

from rayhelm.clients.dashboard import DashboardError, Submission, TokenRefused
from rayhelm.errors import Timeout
from rayhelm.jobs.output import Output
from rayhelm.jobs.package import MIB, Package, with_working_dir
from rayhelm.sdk.head import Head
from rayhelm.sdk.inputs import Inputs
from rayhelm.sdk.reach import reach
from rayhelm.sdk.storage import put_folder
from rayhelm.sdk.target import Target

_NOTE_SECONDS = 2
_RETRY_SECONDS = 0.5


def deliver(
    target: Target, cluster: str, inputs: Inputs, output: Output, patience_seconds: float
) -> tuple[str, Inputs]:
    """Puts it where the cluster gets it. Returns that as a `working_dir`, and the other inputs."""
    package = Package(inputs.archive or b"")
    head = Head(target, cluster, patience_seconds, output=output)
    submission = Submission("", inputs.runtime_env)
    on_sent = _progress(len(package.archive), output)
    if url := put_folder(target, head, package.archive, on_sent, output):
        submission = with_working_dir(submission, url)
    else:
        output.warn(
            "The folder is too large for a Secret, so it goes straight to the head. This run "
            "cannot survive that head: if it is lost, the run fails, whatever its retries."
        )
        submission = _upload(head, package, submission, on_sent)
    runtime_env = dict(submission.runtime_env)
    working_dir = runtime_env.pop("working_dir")
    return working_dir, replace(inputs, runtime_env=runtime_env, archive=None)


def _progress(size: int, output: Output) -> Callable[[int], None]:
    last_note = time.monotonic()

    def on_sent(sent: int) -> None:
        nonlocal last_note
        amount = f"{100 * sent // size}% of {size / MIB:.1f} MiB"
        is_shown = output.show_progress("Uploading", amount)
        if sent == size or (not is_shown and time.monotonic() - last_note >= _NOTE_SECONDS):
            last_note = time.monotonic()
            output.say(f"Uploaded {amount}.")

    return on_sent


def _upload(
    head: Head, package: Package, submission: Submission, on_sent: Callable[[int], None]
) -> Submission:
    patience = head.patience_seconds
    with reach(head, head.tell, patience) as dashboard:
        began = time.monotonic()
        while True:
            try:
                return package.send(dashboard, submission, on_sent)
            except DashboardError as error:
                if isinstance(error, TokenRefused) or error.status in (400, 413):
                    raise
                if (waited := time.monotonic() - began) >= patience:
                    why = f"Gave up on cluster {head.cluster} after {waited:.0f} s. {error}"
                    raise Timeout(why) from error
                head.tell(f"{error} Waiting for the cluster.")
            time.sleep(_RETRY_SECONDS)
