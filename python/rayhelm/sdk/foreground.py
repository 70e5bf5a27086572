"""Follows a run that this process has started, as if it ran here: Ctrl-C stops it."""

from rayhelm.errors import RayhelmError
from rayhelm.sdk import records
from rayhelm.sdk.new_run import heartbeat, remove_own_cluster
from rayhelm.sdk.submitter import Started

_STOPPED = 130


def see_through(started: Started) -> int:
    """Copies the log, and returns the run's exit code."""
    watch = started.watch
    record = watch.record or {"metadata": {}}
    with heartbeat(watch.target, record), started.explained():
        code = _follow(started)
    # A log that the record still lacks must first be fetched from there.
    if (news := watch.news).is_final and ("log" in news.status or not news.attempts):
        remove_own_cluster(watch.target, record)
    return code


def _follow(started: Started) -> int:
    # Only here, so that it loads while Ray starts the job.
    from rayhelm.sdk.run_logs import following

    watch = started.watch
    name, output, target = watch.name, watch.output, watch.target
    if watch.news.is_final:
        output.say(f"{name} has already run.")
        with following(watch, output) as follow:
            return follow()
    with following(watch, output, started.job_uid) as follow:
        try:
            verb = "Attached to" if watch.news.state else "Started"
            output.say(f"{verb} {name}. Ctrl-C stops it.")
            return follow()
        except KeyboardInterrupt:
            output.say(f"Stopping {name}. A second Ctrl-C leaves without waiting for that.")
        try:
            records.ask_to_stop(target, name, target.user())
        except RayhelmError:
            if not started.job_uid:
                raise
            # Its record may be still to come, or this user's rights may be on Jobs alone.
            started.take_back()
            return _STOPPED
        return follow()
