"""A RayService under load, while a node is cut off."""

import time

import pytest

from rayhelm_ci.bench.serve.load import CODE, WITH_CODE, config
from support.machines import move_operator
from support.serving import PATIENT_SERVE, Load, RayService
from support.shell import wait_until


@pytest.mark.long
def test_a_head_that_returns_before_the_takeover_ends_no_worker(namespace, machines):
    doomed, safe, spare = machines.mortal
    namespace.apply(CODE)
    machines.open_only(doomed)
    on_safe = {"nodeSelector": {"kubernetes.io/hostname": safe.name}}
    head = {"memory": "3Gi", "rayResources": {"CPU": 0}}
    values = {
        "podTypes": {"rayHeadType": head, "cpu": {"memory": "2Gi", "maxWorkers": 1, **on_safe}},
        "podDefaults": {"podConfig": WITH_CODE, "env": PATIENT_SERVE},
        "serve": {"config": config(), "drainSeconds": 5},
    }
    namespace.install(values)
    service = RayService(namespace, "demo")
    wait_until(lambda: any("nodeName" in x["spec"] for x in service.pods("head")), "a head")
    move_operator(machines, namespace, safe)
    old = service.wait_settled()
    [worker] = (pod["metadata"]["name"] for pod in service.pods("worker"))
    wait_until(lambda: service.in_service() == [worker], "the worker alone to serve")
    load = Load(service, node=machines.steady)
    # No next head finds a node, so the old worker is all that there is.
    machines.open_only()

    machines.cut_off(doomed)
    # Long enough for a head that lived on to give up on its worker.
    time.sleep(90)
    machines.bring_back()

    machines.open_only(safe, spare)
    assert service.wait_settled() != old
    assert [each for each in load.take() if each.error] == []
