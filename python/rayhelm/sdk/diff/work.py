"""The work on clusters whose pods would go: by its records, and by the head's own word."""

from collections.abc import Sequence

from rayhelm.api.merge import Json
from rayhelm.api.run import RunStatus
from rayhelm.sdk.diff.live import Live
from rayhelm.sdk.diff.report import Work
from rayhelm.sdk.records import id_of
from rayhelm.sdk.survey import ACTOR, JOB, UNKNOWN, work_of


def work_on(live: Live, clusters: Sequence[Json], *, with_actors: bool = True) -> list[Work]:
    """A RayService's old cluster waits for no actor, since it takes them all for Serve's."""
    names = {each["metadata"]["name"] for each in clusters}
    recorded = {}
    for record in live.unfinished_runs():
        attempt = RunStatus.model_validate(record.get("status", {})).open_attempt
        if attempt and attempt.cluster in names:
            recorded[JOB + attempt.id] = Work(
                what=f"the run {id_of(record)}",
                run=record["metadata"]["name"],
                timeout_minutes=record["spec"].get("timeoutMinutes"),
            )
    others = []
    started = [x for x in clusters if any(pod.started for pod in live.pods(x) or ())]
    for phrase in (each for cluster in started for each in work_of(live.target, cluster)):
        if phrase.startswith(UNKNOWN):
            live.could_not_check("work that has no RayRun", phrase.removeprefix(UNKNOWN))
        elif phrase not in recorded and (with_actors or not phrase.startswith(ACTOR)):
            others.append(Work(what=phrase))
    return [*recorded.values(), *others]
