"""The headless Service lists what the pods' own scripts will open."""

import pytest

from rayhelm.in_pod.supervisor.plan import BUILDS_PORT
from rayhelm.manifests.script import agent_ports
from rayhelm.manifests.waker import CONTROL_PORT
from rayhelm.validation.check_values import check_values
from support.chart import HELMS, of_kind, render

FIXED = {"node-manager-port": 6380, "--object-manager-port": "6381", "max-worker-port": 10004}
HEAD = "ray start --head --port 7000 --node-manager-port=7001 --object-manager-port '7002'"
VALUES = {
    "podDefaults": {"rayStartParams": FIXED},
    "podTypes": {
        "a": {},
        "b": {"rayStartParams": {"min-worker-port": 900, "max-worker-port": 901}},
    },
    "clusters": {
        "plain": {},
        "params": {"mesh": {"enabled": True}},
        "command": {
            "mesh": {"enabled": True},
            "headStartRayCommands": [f"{HEAD} --max-worker-port=10005"],
        },
    },
}


@pytest.mark.parametrize("helm", HELMS)
def test_it_follows_each_types_flags_and_the_start_commands(helm):
    services = of_kind(render(VALUES, helm=helm), "Service")
    ports = {name: [x["port"] for x in each["spec"]["ports"]] for name, each in services.items()}

    cluster = next(x for x in check_values(VALUES, "demo")[0] if x.name == "params")
    usual = [
        *cluster.ports.model_dump().values(),
        8000,
        CONTROL_PORT,
        *agent_ports(cluster.workers["a"]).values(),
        BUILDS_PORT,
    ]
    of_params = sorted([*usual, 900, 901, 6380, 6381, 10002, 10003, 10004])
    assert ports == {
        "params-ray-mesh": of_params,
        "command-ray-mesh": sorted([*of_params, 7000, 7001, 7002, 10005]),
    }
