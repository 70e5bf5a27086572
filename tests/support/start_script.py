"""Reads what a pod's start script tells its supervisor."""

import json

from rayhelm.in_pod.supervisor.plan import Plan
from rayhelm.spec import labels


def plan_of(annotations):
    *_, plan, _, _ = annotations[labels.START_SCRIPT].split("\n")
    return Plan(**json.loads(plan.removeprefix("#")))
