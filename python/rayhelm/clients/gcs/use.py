"""Who uses a cluster, less Ray itself."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from rayhelm.clients.gcs import messages_pb2 as pb

# Ray's libraries leave detached actors behind, for statistics and the like.
_HELPERS = ("ray.data.", "ray.train.", "ray.llm.", "ray.util.collective.", "ray.serve._private.")
_SERVE_CONTROLLER, _SERVE_REPLICA = "ServeController", "ServeReplica"
SUPERVISOR_PREFIX = "_ray_internal_job_actor_"


@dataclass(frozen=True)
class Use:
    jobs: Sequence[str] = ()
    """The ids of those that were submitted, and wait or run."""
    drivers: int = 0
    """Also those of such jobs, and Ray Client sessions."""
    actors: Sequence[str] = ()
    """In words."""
    has_serve: bool = False
    """Serve's controller runs, with or without an application."""
    history: tuple[int, int] = (0, 0)
    """How many drivers and actors there have been. It shows work that began and ended unseen."""


def use_of(drivers: int, living: Iterable[pb.ActorTableData], history: tuple[int, int]) -> Use:
    jobs, actors, has_serve = set(), [], False
    for actor in living:
        name, kind = actor.name, actor.class_name
        module = actor.function_descriptor.python_function_descriptor.module_name
        if name.startswith(SUPERVISOR_PREFIX):
            # It supervises its job, from the submission until the end.
            jobs.add(name.removeprefix(SUPERVISOR_PREFIX))
        elif kind == _SERVE_CONTROLLER:
            has_serve = True
        elif not (actor.is_detached and module.startswith(_HELPERS)) or _SERVE_REPLICA in kind:
            actors.append(f"the actor {name} ({kind})" if name else f"an actor {kind}")
    return Use(sorted(jobs), drivers, actors, has_serve, history)
