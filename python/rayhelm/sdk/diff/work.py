"""The work on clusters whose pods would go: by its records, and by the head's own word."""

from collections.abc import Sequence

from rayhelm.api.merge import Json
from rayhelm.api.run import RunStatus
from rayhelm.sdk.diff.live import Live
from rayhelm.sdk.diff.report import Work
from rayhelm.sdk.records import id_of
from rayhelm.sdk.survey import work_of

# How `work_of` begins its phrases.
_JOB, _ACTOR, _UNKNOWN = "the job ", "the actor ", "whatever runs there. "


def work_on(live: Live, clusters: Sequence[Json], *, with_actors: bool = True) -> list[Work]:
    """A RayService's old cluster waits for no actor, since it takes them all for Serve's."""
    names = {each["metadata"]["name"] for each in clusters}
    recorded = {}
    for record in live.unfinished_runs():
        attempt = RunStatus.model_validate(record.get("status", {})).open_attempt
        if attempt and attempt.cluster in names:
            recorded[_JOB + attempt.id] = Work(
                what=f"the run {id_of(record)}",
                run=record["metadata"]["name"],
                timeout_minutes=record["spec"].get("timeoutMinutes"),
            )
    others = []
    started = [x for x in clusters if any(pod.started for pod in live.pods(x) or ())]
    for phrase in (each for cluster in started for each in work_of(live.target, cluster)):
        if phrase.startswith(_UNKNOWN):
            live.could_not_check("work that has no RayRun", phrase.removeprefix(_UNKNOWN))
        elif phrase not in recorded and (with_actors or not phrase.startswith(_ACTOR)):
            others.append(Work(what=phrase))
    return [*recorded.values(), *others]
