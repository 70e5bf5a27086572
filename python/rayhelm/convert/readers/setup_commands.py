"""Hands setup commands that are written for a whole cluster to the pod types of each role."""

from rayhelm.api.model import DEFAULT_HEAD_TYPE, DEFAULT_WORKER_TYPE
from rayhelm.convert.draft import Draft
from rayhelm.convert.fields import Fields


def hand_out_setup(draft: Draft, common: list[str], head: list[str], worker: list[str]) -> None:
    """A type's own `workerSetupCommands` stand in for `worker`, as they did in Ray."""
    if not (common or head or worker):
        return
    types = draft.values.made("podTypes")
    if draft.head_type == DEFAULT_HEAD_TYPE and DEFAULT_HEAD_TYPE not in types:
        types.made(DEFAULT_HEAD_TYPE, "rayResources")["CPU"] = 0
    head_type = types.section(draft.head_type)
    if head and _has_workers(head_type):
        _split_workers_off(draft, head_type)
    if list(types) == [draft.head_type] and not _has_workers(head_type):
        types.made(DEFAULT_WORKER_TYPE)
    for pod_type in draft.pod_types.values():
        own = pod_type.take_texts("setupCommands")
        on_workers = pod_type.take_texts("workerSetupCommands") or worker
        if pod_type is not head_type:
            commands = [*common, *own, *on_workers]
        else:
            commands = [*common, *own, *head]
            if on_workers and _has_workers(head_type):
                pod_type["workerSetupCommands"] = on_workers
        if commands:
            pod_type["setupCommands"] = commands


def _has_workers(pod_type: Fields) -> bool:
    return any(str(pod_type.get(key, 0)) != "0" for key in ("minWorkers", "maxWorkers"))


def _split_workers_off(draft: Draft, head_type: Fields) -> None:
    name = f"{draft.head_type}-worker"
    while name in draft.pod_types:
        name += "s"
    draft.values["podTypes"].put(name, head_type.clone(), head_type.place)
    head_type.omit("minWorkers", "maxWorkers", "workerSetupCommands")
    message = f"Its workers are now the type {name}, so that they skip the head's setup commands."
    head_type.report.note(message, head_type.place)
