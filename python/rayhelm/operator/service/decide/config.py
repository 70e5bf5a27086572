"""The config that a member is sent, and what Serve has made of it."""

from dataclasses import dataclass

from rayhelm.api.merge import Json
from rayhelm.api.serve import ServeConfig
from rayhelm.clients.dashboard.serve import ServeApplication
from rayhelm.manifests.identity import digest
from rayhelm.operator.service.decide.overrides import with_overrides
from rayhelm.operator.service.decide.seen import Reading
from rayhelm.state.member import Member


@dataclass(frozen=True)
class Deploy:
    body: Json
    reading: Reading

    @classmethod
    def of(cls, member: Member, config: Json, surge_percent: int, reading: Reading) -> "Deploy":
        body = dict(with_overrides(config, member.record))
        if member.capacity < 100:
            own = config.get("target_capacity")
            body["target_capacity"] = (100 if own is None else own) * member.capacity / 100
        # Not of the surge, which changes nothing that runs.
        body["config_id"] = digest(body)
        if member.record.surges:
            known = member.record.deployments or {}
            body["applications"] = [
                _surging(application, known.get(name, []), surge_percent)
                for name, application in ServeConfig(body).applications.items()
            ]
        return cls(body, reading)

    @property
    def id(self) -> str:
        return str(self.body["config_id"])

    @property
    def applications(self) -> dict[str, ServeApplication]:
        """Those of the config that Serve has."""
        present = self.reading.state.applications if self.reading.state else {}
        return {name: present[name] for name in self._names if name in present}

    @property
    def is_applied(self) -> bool:
        found = self.applications.values()
        is_whole = len(found) == len(self._names)
        is_ours = all(each.is_declared and each.status != "DELETING" for each in found)
        return self.reading.applied == self.id and is_whole and is_ours

    @property
    def error(self) -> str | None:
        """Serve's own words, where it has given up."""
        if self.reading.refused and self.reading.refused[0] == self.id:
            return self.reading.refused[1]
        for name, application in self.applications.items() if self.is_applied else ():
            if application.status == "DEPLOY_FAILED":
                return f"The application {name} failed to deploy: {message_of(application)}"
        return None

    @property
    def waiting_for(self) -> str | None:
        """None when all runs as the config asks."""
        if not self.is_applied:
            error = self.reading.error
            return f"Serve to take the config: {error}" if error else "Serve to take the config"
        for name, application in self.applications.items():
            # Serve calls an application running while it is still adding replicas.
            short = any(each.answering < each.target for each in application.deployments.values())
            if application.status != "RUNNING" or short:
                message = message_of(application)
                return f"the application {name}" + (f": {message}" if message else "")
        return None

    @property
    def deployments(self) -> dict[str, list[str]] | None:
        """None where this Ray would stop a replica before it starts the next."""
        found = {name: each.deployments for name, each in self.applications.items()}
        if not all(each.can_surge for named in found.values() for each in named.values()):
            return None
        return {name: sorted(named) for name, named in found.items()}

    @property
    def _names(self) -> list[str]:
        return list(ServeConfig(self.body).applications)


def message_of(application: ServeApplication) -> str:
    """An application names its failed deployments, and only those say why."""
    said = [application.message, *(each.message for each in application.deployments.values())]
    return "\n".join(filter(None, said)).strip()


def _surging(application: Json, names: list[str], percent: int) -> Json:
    """Serve has this setting only for each deployment, and refuses a name that the code lacks."""
    given = {each["name"]: each for each in application.get("deployments") or []}
    deployments = [
        {"name": name, "max_surge_percent": percent, **given.get(name, {})}
        for name in dict.fromkeys([*given, *names])
    ]
    return {**application, "deployments": deployments}
