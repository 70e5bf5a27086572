import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from rayhelm.api.service_status import ServiceStatus
from rayhelm.cli.support.screen import render
from rayhelm.sdk.readiness import why_no_head
from rayhelm.sdk.status import Status

DEMO = {"name": "demo", "namespace": "ml"}


@settings(derandomize=True, deadline=None)
@given(st.text(st.characters(max_codepoint=0xFF), max_size=200) | st.just("line\n" * 500))
def test_a_pods_output_neither_fills_nor_drives_the_terminal(output):
    failure = {"time": "now", "podType": "cpu", "reason": "Crashed", "message": output}
    status = Status.model_validate(DEMO | {"lastFailure": failure})
    screen = render(status, colour=False)
    assert screen.count("\n") <= 10
    assert not any(char in screen for char in "\x07\x08\x1b\r\x9b")


SERVE = """
service: api-serve-svc
httpPort: 8000
grpcPort: 9000
proxies: 3
activeCluster: api-0a1b2
applications:
  - name: greeter
    status: UNHEALTHY
    routePrefix: /
    deployments:
      - {name: Model, status: UNHEALTHY, replicas: 3, targetReplicas: 4, message: "Died:\\nOOM"}
clusters:
  - {name: api-0a1b2, state: Headless, capacityPercent: 100, waitingFor: 1 job to end}
  - {name: api-3c4d5, state: Serving, capacityPercent: 25}
rollout: {strategy: NewCluster, cluster: api-3c4d5, percent: 25, since: noon, waitingFor: a GPU.}
failedRollout: {generation: 2, time: ten, reason: DeployFailed, message: No module named a}
"""
SCREEN = """\
api in namespace ml: Running
Service: api-serve-svc, HTTP on 8000, gRPC on 9000, ready proxies: 3

APPLICATION  ROUTE  STATUS     REPLICAS
greeter      /      UNHEALTHY
  Model             UNHEALTHY  3/4
greeter/Model: Died:
  OOM

CLUSTER    STATE     CAPACITY
api-0a1b2  Headless  100%      (active)
api-3c4d5  Serving   25%
api-0a1b2 waits for 1 job to end.
Rollout to api-3c4d5: 25%, this step since noon
  Waiting for a GPU.
Failed rollout: DeployFailed, at ten. Change the spec to try again.
  No module named a"""


def test_a_service_shows_its_applications_clusters_and_rollout():
    status = ServiceStatus.model_validate({"phase": "Running", "serve": yaml.safe_load(SERVE)})
    assert render(Status(name="api", namespace="ml", **dict(status)), colour=False) == SCREEN
    assert why_no_head(status) == "The rollout to api-3c4d5 waits for a GPU."


CANARY = """
clusters:
  - {name: api-0a1b2, state: Serving, capacityPercent: 75}
  - name: api-3c4d5
    state: Serving
    capacityPercent: 25
    requests: {count: 1800, errors: 2, medianMs: 108, p95Ms: 1218}
rollout:
  {strategy: NewCluster, cluster: api-3c4d5, percent: 25, since: noon, waitingFor: it, isHeld: true}
"""
CANARY_SCREEN = """
CLUSTER    STATE    CAPACITY  REQUESTS (5m)  ERRORS  MEDIAN  P95
api-0a1b2  Serving  75%       -              -       -       -
api-3c4d5  Serving  25%       1,800          2       108 ms  1,218 ms
Canary api-3c4d5: held at 25%, started noon
  Run it to go on, or roll the release back."""


def test_a_canary_shows_the_requests_of_each_version_that_counts_them():
    status = Status(**DEMO, serve=yaml.safe_load(CANARY))
    assert render(status, colour=False).endswith(CANARY_SCREEN)


@pytest.mark.parametrize(
    ("phase", "reason", "line"),
    [
        ("Sleeping", "Sleeping", "It has no head until a connection or a schedule wakes it."),
        ("Sleeping", "Waking", "It is waking: its head is starting."),
        ("Running", "HeadReady", "Kept awake by: the actor Cache"),
    ],
)
def test_sleep_is_explained(phase, reason, line):
    ready = {"type": "Ready", "status": "True", "reason": reason, "lastTransitionTime": "now"}
    status = Status(
        **DEMO, phase=phase, conditions=[ready], sleep={"keptAwakeBy": "the actor Cache"}
    )
    assert render(status, colour=False) == f"demo in namespace ml: {phase}\n{line}"


def test_a_pod_whose_processes_are_killed_is_named():
    row = {"pod": "demo-cpu-abcde", "kills": 4, "message": "Raise podTypes.cpu.memory"}
    screen = render(Status(out_of_memory=[row]), colour=False)
    assert screen.endswith("\n\ndemo-cpu-abcde: Raise podTypes.cpu.memory.")
