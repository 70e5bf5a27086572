"""Follows a run: says what it waits for, copies each attempt's log once, and says how it ended."""

from collections.abc import Iterable

from rayhelm.errors import RayhelmError
from rayhelm.jobs.log import Dashboards, LogCopy
from rayhelm.jobs.news import Attempt, News
from rayhelm.jobs.output import Output

_ENDINGS = {"Succeeded": "succeeded", "Stopped": "was stopped", "TimedOut": "timed out"}
# A record keeps 32 KiB, less the part of a line. A shorter log has lost nothing.
_SURELY_WHOLE_BYTES = 24 * 2**10


class Follower:
    """The status says what happens. Ray is asked only for logs, so the result never needs it."""

    def __init__(self, dashboards: Dashboards, output: Output) -> None:
        self._dashboards = dashboards
        self._output = output
        self._log: LogCopy | None = None
        """That of the latest attempt."""
        self._why_not_from_ray = ""
        self._copied = 0
        """The number of the last attempt that has ended and been dealt with."""
        self._told = ""

    def follow(self, source: Iterable[News]) -> News:
        """Returns the last news. `source` waits for each change, and may repeat itself."""
        try:
            for news in source:
                if running := self._copy_ended(news):
                    running.stream()
                if not news.is_final:
                    self._tell("" if news.status.get("reason") == "Running" else news.message)
                elif news.has_last_log or not self._why_not_from_ray:
                    break
        finally:
            if self._log:
                self._log.close()
        self._copy_from_record(news)
        self._output.release()
        self._output.say(ending(news))
        return news

    def catch_up(self, news: News) -> None:
        """Copies what Ray has by now."""
        if running := self._copy_ended(news):
            self._copy_from_ray(running)

    def show(self, news: News) -> None:
        """All that can be had by now, with no wait."""
        self.catch_up(news)
        self._copy_from_record(news)
        if not any(each.started for each in news.attempts) and not news.status.get("log"):
            self._output.say(f"{news.name} has no log. {news.message}".strip())

    def _copy_ended(self, news: News) -> LogCopy | None:
        """Returns the log of the attempt that goes on, if one does."""
        attempts = [each for each in news.attempts if each.number > self._copied]
        if attempts and attempts[0].number > self._copied + 1:
            self._copied = attempts[0].number - 1
            self._output.warn(f"The record no longer lists the attempts up to {self._copied}.")
        for attempt in attempts:
            log = self._log_of(attempt, news)
            if not (attempt.ended or news.is_final):
                return log
            self._copy_from_ray(log)
            self._copied = attempt.number
            if attempt != attempts[-1] or not news.is_final:
                self._tell(_about(f"Attempt {attempt.number}", "has ended", attempt.message or ""))
        if self._log:
            # Its attempt may have been withdrawn, and then the cluster may sleep.
            self._log.close()
        return None

    def _log_of(self, attempt: Attempt, news: News) -> LogCopy:
        last = self._log
        if last and (last.attempt.number, last.attempt.id) == (attempt.number, attempt.id):
            last.attempt = attempt
            return last
        if last:
            last.close()
            self._say_what_is_missing(last)
        if (attempt.number, attempt.id) != (1, news.name):
            self._output.say(f"Attempt {attempt.number} is Ray job {attempt.id}.")
        self._log = LogCopy(self._dashboards, attempt, self._output.write)
        return self._log

    def _copy_from_ray(self, log: LogCopy) -> None:
        self._why_not_from_ray = ""
        try:
            if log.attempt.started or log.written:
                log.catch_up()
        except RayhelmError as error:
            self._why_not_from_ray = str(error)
        log.close()

    def _copy_from_record(self, news: News) -> None:
        log, kept = self._log, (news.status.get("log") or "").encode()
        has_some = bool(log and log.written)
        if log and not kept:
            self._say_what_is_missing(log)
        if has_some and not self._why_not_from_ray:
            return
        if not (rest := log.unseen(kept) if log else kept):
            return
        part = "rest of the log" if has_some else "log"
        self._output.say(f"The {part} is from the run's record. {self._why_not_from_ray}".strip())
        if has_some and rest == kept:
            self._output.warn("It may repeat lines above, or leave some out.")
        self._output.write(rest)
        # Last, where the reader of a long log sees it.
        if rest == kept and len(kept) > _SURELY_WHOLE_BYTES:
            self._output.warn(
                "A record keeps only the last 32 KiB, so earlier lines may be missing."
            )
        if not news.is_final:
            self._output.warn("The record is not always up to date, so later lines may be missing.")

    def _say_what_is_missing(self, log: LogCopy) -> None:
        if why := self._why_not_from_ray:
            what = "may lack its end" if log.written else "is missing"
            self._output.warn(f"The log of attempt {log.attempt.number} {what}. {why}")
            self._why_not_from_ray = ""

    def _tell(self, message: str) -> None:
        if message and message != self._told:
            self._output.say(message)
        if message != self._told:
            self._output.show_progress("Waiting" if message else "")
        self._told = message


def ending(news: News) -> str:
    return _about(news.name, _ENDINGS.get(news.state or "", "failed"), news.message)


def _about(subject: str, ended: str, message: str) -> str:
    """Most messages say how "it" ended, and then need only the name."""
    if message.startswith(("It failed", "It succeeded", "It was")):
        return subject + message.removeprefix("It")
    return f"{subject} {ended}. {message}".strip()
