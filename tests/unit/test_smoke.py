from rayhelm.spec.status import ClusterStatus
from rayhelm_hooks.smoke import causes


def written(**fields):
    status = ClusterStatus.model_validate({"observedGeneration": 1, **fields})
    return status.model_dump(by_alias=True, exclude_none=True)


def ready(status, message):
    common = {"type": "Ready", "reason": "Any", "lastTransitionTime": "now"}
    return [common | {"status": status, "message": message}]


def test_a_cluster_that_no_operator_has_seen():
    [cause] = causes({"observedGeneration": -1})
    assert cause.startswith("No operator")


def test_a_healthy_cluster_has_no_cause():
    assert causes(written(conditions=ready("True", "Up."), podTypes=[{"name": "a"}])) == []


def test_every_cause_in_the_status_is_named():
    status = written(
        conditions=ready("False", "The head is starting."),
        waiting=[{"demand": "CPU", "count": 1, "reason": "Held", "message": "At its limit."}],
        podTypes=[{"name": "gpu", "unavailable": "No node."}],
        lastFailure={"time": "now", "podType": "gpu", "reason": "Any", "message": "Exit 7."},
    )
    assert causes(status) == [
        "Not ready: The head is starting.",
        "Waiting: At its limit.",
        "Pod type gpu is unavailable: No node.",
        "Last failure, of gpu: Exit 7.",
    ]
