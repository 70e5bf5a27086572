"""Seeded values files: sound ones, and ones that a careless hand has been through."""

import copy
import random

ODD_VALUES = [
    *(None, True, False, 0, 1, 7, -1, 0.5, 1_000_000, 2**40, 1e30),
    *("", " ", "2", "0", "2.0", "true", "false", "8GB", "512m", "text", "a b", "{{ x }}", "é\n"),
    *([], [None], ["a"], [1], [{}], [{"name": "a"}], [[]]),
    *({}, {"a": None}, {"a": 1}, {"a": {}}, {"name": "a"}),
]
_TEXTS = ["it's", '"q" $HOME $(x)', "{{ .Values.x }}", "two\nlines\n", "yes", "010", "<no value>"]


def sound_values(seed):
    rng = random.Random(seed)
    values = _cluster(rng) | _some(
        rng,
        clusterOnly=False,
        namespacedOperator=rng.random() < 0.5,
        operatorOnly=rng.random() < 0.2,
        operator=_some(
            rng,
            replicas=2,
            logFormat="json",
            imagePullSecrets=["pull", {"name": "more"}],
            resources={"limits": {"memory": "1Gi"}},
            env=[{"name": "A", "value": 1}],
            nodeSelector={"pool": 1},
            tolerations=[{"operator": "Exists"}],
            podLabels={"a": True},
        ),
        hooks=_some(rng, preflight=False, podAnnotations={"a": False}, testTimeoutSeconds=60),
        monitoring=_some(rng, rayMonitor=True, alerts=True, labels={"a": 1}, interval="30s"),
        clusters={name: _cluster(rng) for name in rng.sample(["b", "a", "c-1"], rng.randint(0, 3))},
    )
    for name, entry in values.get("clusters", {}).items():
        entry["ingress"] = {"enabled": rng.random() < 0.5, "host": f"{name}.example"}
    return values


def careless_values(seed):
    """Sound values in which a few places hold something else, or a key of their own."""
    rng = random.Random(seed)
    values = sound_values(seed)
    for _ in range(rng.randint(1, 3)):
        parent, key = rng.choice(list(places(values)) or [(values, "image")])
        if isinstance(parent, dict) and rng.random() < 0.15:
            key = "forked"
        parent[key] = copy.deepcopy(rng.choice(ODD_VALUES))
    return values


def places(data):
    if isinstance(data, dict | list):
        for key in list(data) if isinstance(data, dict) else range(len(data)):
            yield data, key
            yield from places(data[key])


def _some(rng, **keys):
    return {key: value for key, value in keys.items() if rng.random() < 0.5}


def _cluster(rng):
    names = rng.sample(["rayHeadType", "gpu", "Big", "small_1", "1"], rng.randint(0, 3))
    return _some(
        rng,
        image="rayproject/ray:2.61.0-py311",
        imagePullSecrets=["pull", {"name": "more"}],
        serviceAccountName="ray",
        podTypes={name: None if rng.random() < 0.15 else _pod_type(rng) for name in names},
        podDefaults=_pod_type(rng),
        maxWorkers=rng.choice([20, "30", 1_000_000, None]),
        upscalingSpeed=rng.choice([1, 0.5]),
        idleTimeoutMinutes=rng.choice([0, 0.25, "5"]),
        headServicePorts=[{"name": "extra", "port": 9000, "targetPort": 9001}],
        headService={"type": "NodePort", "annotations": {"a": 1}},
        workerStartRayCommands=["ray stop", "ray start --address=$RAY_HEAD_IP:6379"],
        auth=_some(rng, enabled=True, existingSecret="token"),
        suspend=rng.random() < 0.5,
        upgrade={"deadlineMinutes": 30},
        faultTolerance={"redis": {"address": "redis:6379", "passwordSecret": {"name": "redis"}}},
        route={"enabled": True, "port": "client"},
        networkPolicy={"enabled": True, "clients": [{"podSelector": {}}]},
    )


def _pod_type(rng):
    container = {
        "name": "ray",
        "env": [{"name": "B", "value": rng.choice(_TEXTS)}],
        "ports": [{"name": "own", "containerPort": 9001}],
        "volumeMounts": [{"name": "data", "mountPath": "/data"}],
    }
    pod = {"containers": [container], "volumes": [{"name": "data", "emptyDir": {}}]}
    return _some(
        rng,
        CPU=rng.choice([1, 0.5, "500m", "2"]),
        memory=rng.choice(["2Gi", "4G", 2**31]),
        GPU=rng.choice([0, 1, "2"]),
        minWorkers=rng.choice([0, 1, "1", None]),
        maxWorkers=rng.choice([1, 800, "3"]),
        priority=rng.choice([-1, 5]),
        rayResources={"CPU": 0, "custom": rng.choice([1, "2"])},
        nodeSelector={"pool": rng.choice(["a", 1, True])},
        tolerations=[{"operator": "Exists"}],
        env=rng.choice([{"A": rng.choice(_TEXTS)}, [{"name": "A", "value": 1}]]),
        resources={"requests": {"cpu": 0.1}},
        rayStartParams={"verbose": 1},
        setupCommands=[rng.choice(_TEXTS)],
        podConfig={"metadata": {"labels": {"a": 1}}, "spec": pod},
    )
