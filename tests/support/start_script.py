"""Reads what a pod's start script tells its supervisor."""

import json

from rayhelm.api import labels
from rayhelm.in_pod.supervisor.plan import Plan


def plan_of(annotations):
    *_, plan, _, _ = annotations[labels.START_SCRIPT].split("\n")
    return Plan(*json.loads(plan.removeprefix("#")))
