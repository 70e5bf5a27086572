"""Which pods stand in the Serve Service. Among the workers, readiness does the rest."""

from rayhelm.api.serve import ServeConfig
from rayhelm.operator.service.decide.seen import Seen
from rayhelm.operator.service.decide.steps import Steps
from rayhelm.state.member import Member
from rayhelm.state.pod import Pod, live_head


def decide_traffic(seen: Seen, steps: Steps) -> None:
    """By the records as they are stored, so that the next operator would do the same."""
    silent = _silent_workers(seen)
    for member in seen.members:
        head = live_head(seen.pods_of(member))
        for pod in seen.pods_of(member):
            if not member.record.secured:
                is_wanted = False
            elif not pod.is_live:
                # Kubernetes sends requests to an ending pod only while there is no other.
                continue
            elif pod.name in silent:
                is_wanted = False
            elif seen.reached.get(pod.name, True) is None:
                # The operator before us may have found it silent.
                continue
            elif pod.is_head:
                is_wanted = pod is head and _needs_head(member, pod, seen)
            elif pod.is_ready_without_proxy:
                state = seen.reading(member).state
                is_wanted = pod.ip in state.healthy_proxies if state else pod.serves
            else:
                is_wanted = True
            if is_wanted != pod.serves:
                (steps.enter if is_wanted else steps.leave).append(pod)


def _silent_workers(seen: Seen) -> set[str]:
    """Kubernetes would send requests to a dead machine for 50 s. Turning them away ends nothing.

    So our word alone is enough, as long as no fewer of the serving workers still answer us.
    """
    secured = {member.uid for member in seen.members if member.record.secured}
    workers = [pod for pod in seen.pods if pod.name in seen.reached and pod.owner_uid in secured]
    silent = {pod.name for pod in workers if seen.reached[pod.name] is False}
    others = sum(pod.serves for pod in workers if seen.reached[pod.name])
    return silent if others >= len(silent) else set()


def proxies(member: Member, seen: Seen) -> list[Pod]:
    """Its pods that take requests now."""
    return [pod for pod in _with_proxies(member, seen) if pod.serves]


def answers(member: Member, seen: Seen) -> bool:
    return _has_no_proxies(member) or bool(proxies(member, seen))


def could_answer(member: Member, seen: Seen) -> bool:
    state = seen.reading(member).state
    healthy = state.healthy_proxies if state else frozenset()
    return _has_no_proxies(member) or any(pod.ip in healthy for pod in _with_proxies(member, seen))


def _has_no_proxies(member: Member) -> bool:
    return ServeConfig(member.record.config).proxy_location == "Disabled"


def _with_proxies(member: Member, seen: Seen) -> list[Pod]:
    on_workers = member.serving.get("workersHaveProxies", True)
    pods = seen.pods_of(member)
    return [pod for pod in pods if pod.ready and pod.is_live and (pod.is_head or on_workers)]


def _needs_head(member: Member, head: Pod, seen: Seen) -> bool:
    workers = [pod for pod in proxies(member, seen) if not pod.is_head]
    state = seen.reading(member).state
    if state is None:
        is_last_hope = not any(proxies(each, seen) for each in seen.members)
        return not workers and (head.serves or is_last_hope)
    # Serve says at once what a probe shows only seconds later, and a proxy goes with its replicas.
    hosts = {each.ip for one in state.deployments for each in one.replicas if each.answers}
    is_covered = any(pod.ip in hosts and pod.ip in state.healthy_proxies for pod in workers)
    return not is_covered and bool(state.applications) and head.ip in state.healthy_proxies
