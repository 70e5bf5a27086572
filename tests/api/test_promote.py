"""`rayhelm promote`. The tests write what the operator would."""

import pytest

from rayhelm.api import labels
from rayhelm.cli.main import main
from rayhelm.clients.kube import RAYCLUSTERS, RAYSERVICES
from rayhelm.state.member import Record
from support.objects import admin, create_cluster, create_member, create_service

MEMBER, SINCE = "api-0a1b2", "2026-01-02T03:04:05Z"
ROLLOUT = {
    "strategy": "NewCluster",
    "cluster": MEMBER,
    "percent": 25,
    "since": SINCE,
    "waitingFor": "you",
}


def with_canary(namespace, generation=1, **record):
    status = {"observedGeneration": generation, "serve": {"rollout": ROLLOUT}}
    service = create_service(namespace, "api", status=status)
    create_member(namespace, "api", service)
    text = Record(**{"canary": SINCE, "secured": 25} | record).model_dump_json(by_alias=True)
    marks = {"metadata": {"annotations": {labels.RECORD: text}}}
    admin().patch(RAYCLUSTERS, namespace.name, MEMBER, marks)
    return service


def promotion(namespace):
    member = admin().get(RAYCLUSTERS, namespace.name, MEMBER)
    return member["metadata"]["annotations"].get(labels.PROMOTED)


def test_it_marks_that_attempt_and_leaves_the_service_untouched(namespace, capsys):
    service = with_canary(namespace)

    assert main(["promote", "api", "-n", namespace.name, "--canary", MEMBER]) == 0

    assert capsys.readouterr().out.startswith(f"Promoted {MEMBER}.")
    assert promotion(namespace) == SINCE
    assert admin().get(RAYSERVICES, namespace.name, "api") == service


@pytest.mark.parametrize(
    ("state", "arguments", "words"),
    [
        ({"canary": ""}, ["api"], "Set serve.canaryPercent"),
        ({"secured": 0}, ["api"], "takes no requests yet"),
        ({"generation": 0}, ["api"], "not yet seen the latest spec"),
        ({}, ["api", "--canary=api-earlier"], f"is {MEMBER}, not api-earlier"),
        ({}, [MEMBER], "part of the RayService api"),
        ({}, ["plain"], "has no `serve`"),
    ],
)
def test_it_promotes_nothing_else(namespace, capsys, state, arguments, words):
    with_canary(namespace, **state)
    create_cluster(namespace, "plain")

    assert main(["promote", "-n", namespace.name, *arguments]) == 1

    assert words in capsys.readouterr().err
    assert promotion(namespace) is None
