"""Keeps secrets out of records, which more people may read than may read Secrets."""

from collections.abc import Iterable, Set

from rayhelm.api import run_marks as marks
from rayhelm.api.cluster import Cluster
from rayhelm.api.run import LOG_BYTES
from rayhelm.clients.kube import ApiError, Json
from rayhelm.errors import RayhelmError
from rayhelm.operator.run.decide.seen import Run
from rayhelm.operator.run.inputs import read_input
from rayhelm.operator.runtime.controller import LoopContext
from rayhelm.operator.runtime.redaction import Redactor
from rayhelm.operator.shared.pod_secrets import PodSecrets
from rayhelm.state.pod import secrets_of

# Most variables are no secret, and a short value such as `train` stands all over a log.
_SHORTEST_VARIABLE = 8


class Masks:
    def __init__(self, context: LoopContext) -> None:
        self._context = context
        self._pod_secrets = PodSecrets(context)
        self._of_runs: dict[str, Redactor] = {}
        self._unread: set[str] = set()

    async def learn(
        self, clusters: Iterable[Cluster], runs: Iterable[Run], ended: Set[str]
    ) -> None:
        """The pods' Secrets are read anew whenever another attempt has `ended`."""
        types = (each for cluster in clusters for each in cluster.types)
        names = (secrets_of(x.container, x.pod["spec"].get("volumes", [])) for x in types)
        await self._pod_secrets.learn({name for each in names for name in each}, ended)
        known = self._of_runs
        self._of_runs = {run.uid: known[run.uid] for run in runs if run.uid in known}
        self._unread &= self._of_runs.keys()

    async def learn_variables(self, run: Run) -> bool:
        """Returns whether they are known."""
        if run.uid not in self._of_runs:
            redactor = Redactor()
            try:
                given = await read_input(self._context.api, run)
            except ApiError:
                raise
            except RayhelmError:
                redactor.withhold_output(run.notes[marks.INPUT])
                self._unread.add(run.uid)
            else:
                for name, value in given.variables.items():
                    if len(value) >= _SHORTEST_VARIABLE:
                        redactor.hide(value, f"[${name}]")
                for login in given.logins:
                    redactor.hide(login)
            self._of_runs[run.uid] = redactor
        return run.uid not in self._unread

    def status(self, run: Run, status: Json) -> Json:
        for redactor in self._redactors(run):
            status = redactor.status(status)
        return status

    def log(self, run: Run, text: str) -> str:
        for redactor in self._redactors(run):
            text = redactor.text(text)
        return text.encode()[-LOG_BYTES:].decode(errors="ignore")

    def _redactors(self, run: Run) -> list[Redactor]:
        return [self._context.redactor, *filter(None, [self._of_runs.get(run.uid)])]
