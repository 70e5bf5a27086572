"""Replaces busy workers that are past their deadline, `upgrade.maxUnavailable` at a time."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from rayhelm.operator.cluster.removal.candidate import Removal
from rayhelm.operator.cluster.removal.facts import Facts
from rayhelm.planner.limits import Room, most_at_once
from rayhelm.state.pod import Pod, by_group


def ration(
    wanted: Sequence[Removal], facts: Facts, owed: dict[str, str]
) -> tuple[list[Removal], dict[str, str], dict[str, str]]:
    """Return those whose turn it is, what the others wait for, and the replacements to launch.

    `owed` has the type of each worker that has gone and is not yet replaced.
    """
    seen, hashes = facts.seen, facts.seen.target.hashes
    if not (facts.replacement.stays and seen.ray and (wanted or owed)):
        return [], {each.pod.name: f"the head; {each.why}" for each in wanted}, {}
    held = {x.pod.name: f"the rest of its group; {x.why}" for x in wanted if x.pod.host_index}
    due = [each for each in wanted if not each.pod.host_index]
    workers = _one_for_each_unit({each.pod.name for each in wanted}, facts)
    current = (p for p in workers if p.is_live and hashes.get(p.type_name) == p.template_hash)
    successors = {pod.replaces: pod for pod in current if pod.replaces}
    room = seen.target.room_beside(facts.workers.counted)
    granted, replacements = [], _replace_the_gone(workers, successors, room, facts, owed)
    # A turn lasts from its first step until the old pod is gone and the new one has joined.
    going = (p for p in workers if p.outdated_note and (p.deadline or p.name in seen.removing))
    turns = {
        *owed,
        *(pod.name for pod in going),
        *(x.pod.name for x in due if x.pod.name in successors),
    }
    turns |= {old for old, pod in successors.items() if pod.name not in seen.nodes}
    most = most_at_once(seen.cluster.spec.upgrade.max_unavailable, len(workers) - len(successors))
    for removal in sorted(due, key=lambda each: (each.pod.created, each.pod.name)):
        pod, successor = removal.pod, successors.get(removal.pod.name)
        fault = facts.workers.unavailable.get(pod.type_name)
        is_replaced = hashes.get(pod.type_name, pod.template_hash) != pod.template_hash
        if successor:
            # Without a spare node, the replacement needs the old pod's.
            stuck = facts.workers.stuck.get(successor.name)
            # Ray can list a worker before its kubelet has reported that it runs.
            has_joined = successor.name in seen.nodes and successor.started is not None
            is_there = has_joined or (stuck and stuck.is_lack_of_room)
            waits_for = "" if is_there else "its replacement"
        elif pod.name not in turns and len(turns) >= most:
            waits_for = "its turn under upgrade.maxUnavailable"
        elif is_replaced and fault and not fault.is_lack_of_room:
            waits_for = "a replacement that works"
        elif is_replaced and not fault and pod.name not in owed and room.take(pod.type_name):
            turns.add(pod.name)
            replacements[pod.name], waits_for = pod.type_name, "its replacement"
        else:
            turns.add(pod.name)
            owed[pod.name], waits_for = pod.type_name if is_replaced else "", ""
        if waits_for:
            held[pod.name] = f"{waits_for}; {removal.why}"
        else:
            why = f"{removal.why}, and upgrade.deadlineMinutes has passed"
            granted.append(replace(removal, why=why))
    return granted, held, replacements


def _one_for_each_unit(due: set[str], facts: Facts) -> list[Pod]:
    """One host stands for its group: the first, or of a new group the slowest."""
    counted, stuck = facts.workers.counted, facts.workers.stuck
    units = [pod for pod in counted if not pod.group]
    for hosts in by_group(counted).values():
        is_coming = hosts[0].replaces and hosts[0].name not in due
        late = [pod for pod in hosts if is_coming and pod.name not in facts.seen.nodes]
        units.append(max(late, key=lambda pod: pod.name in stuck, default=hosts[0]))
    return units


def _replace_the_gone(
    workers: Sequence[Pod],
    successors: Mapping[str, Pod],
    room: Room,
    facts: Facts,
    owed: dict[str, str],
) -> dict[str, str]:
    present, replacements = {pod.name for pod in workers}, {}
    for old, type_name in [each for each in owed.items() if each[0] not in present]:
        successor, fault = successors.get(old), facts.workers.unavailable.get(type_name)
        if successor:
            if successor.name in facts.seen.nodes or successor.blocked:
                del owed[old]
        elif type_name not in facts.seen.target.hashes:
            del owed[old]
        elif fault is None or fault.is_pending:
            if room.take(type_name):
                replacements[old] = type_name
            elif all(pod.is_live for pod in workers):
                del owed[old]
    return replacements
