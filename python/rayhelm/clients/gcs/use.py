"""Who uses a cluster, less Ray itself."""

from collections.abc import Iterable
from dataclasses import dataclass

from rayhelm.clients.gcs import messages_pb2 as pb

# Ray's libraries leave detached actors behind, for statistics and the like.
_HELPERS = ("ray.data.", "ray.train.", "ray.llm.", "ray.util.collective.", "ray.serve._private.")
_SERVE_CONTROLLER, _SERVE_REPLICA = "ServeController", "ServeReplica"
_JOB_PREFIX = "_ray_internal_job_actor_"


@dataclass(frozen=True)
class Use:
    user: str | None = None
    """The first that was found, in words."""
    has_serve: bool = False
    """Serve's controller runs, with or without an application."""
    history: tuple[int, int] = (0, 0)
    """How many drivers and actors there have been. It shows work that began and ended unseen."""


def use_of(drivers: int, actors: Iterable[pb.ActorTableData], history: tuple[int, int]) -> Use:
    named = sorted((_name_of(each) for each in actors), key=lambda name: name or "")
    users = [name for name in named if name and name != _SERVE_CONTROLLER]
    user = next(iter(users), "a driver or a client" if drivers else None)
    return Use(user, _SERVE_CONTROLLER in named, history)


def submitted_jobs(actors: Iterable[pb.ActorTableData]) -> set[str]:
    """Each has an actor that supervises it, from its submission until its end."""
    return {
        each.name.removeprefix(_JOB_PREFIX) for each in actors if each.name.startswith(_JOB_PREFIX)
    }


def _name_of(actor: pb.ActorTableData) -> str | None:
    module = actor.function_descriptor.python_function_descriptor.module_name
    if actor.name.startswith(_JOB_PREFIX):
        return f"the job {actor.name.removeprefix(_JOB_PREFIX)}"
    if actor.class_name == _SERVE_CONTROLLER:
        return _SERVE_CONTROLLER
    if actor.is_detached and module.startswith(_HELPERS) and _SERVE_REPLICA not in actor.class_name:
        return None
    return (
        f"the actor {actor.name} ({actor.class_name})"
        if actor.name
        else f"an actor {actor.class_name}"
    )
