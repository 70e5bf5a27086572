"""What a RayService keeps through a change: gRPC calls, WebSockets, its size and its jobs."""

import json
import sys
import time

import pytest

from rayhelm.api import labels
from rayhelm.api.times import seconds_of
from rayhelm_ci.bench.serve.load import CODE, WITH_CODE
from support.images import image
from support.pods import is_ready, name_of
from support.serving import PATIENT_SERVE, RayService
from support.shell import run, wait_until

# The load takes most of two cores, and a starved proxy is no test of the operator.
pytestmark = pytest.mark.alone

DRAIN_SECONDS = 25
APPLICATION = """
import asyncio, os, socket
from fastapi import FastAPI, WebSocket
from ray import serve
from ray.serve.generated.serve_pb2 import UserDefinedResponse

api = FastAPI()
# Only the first cluster grows by itself, so the next has just the replicas that it was given.
SCALING = {
    "min_replicas": 1, "max_replicas": 2, "target_ongoing_requests": 1, "look_back_period_s": 11,
    "upscale_delay_s": 0 if os.environ["REVISION"] == "1" else 3600, "downscale_delay_s": 1,
}

@serve.deployment(autoscaling_config=SCALING, max_ongoing_requests=100)
@serve.ingress(api)
class Greeter:
    def reconfigure(self, config):
        if not config["word"]:
            raise ValueError(f"no word for {os.environ['RAY_AUTH_TOKEN']} and {os.environ['KEY']}")
        self.word = config["word"]

    async def Method1(self, request):
        await asyncio.sleep(0.3)
        return UserDefinedResponse(greeting=f"{self.word} {socket.gethostname()}")

    @api.websocket("/")
    async def echo(self, client: WebSocket):
        await client.accept()
        async for text in client.iter_text():
            await client.send_text(text)

def own_callback():
    import rayhelm_proxy
    open("/tmp/own-callback", "a").write("called\\n")
    return rayhelm_proxy.middlewares()

app = Greeter.bind()
"""
# Six callers share one gRPC channel and repeat no call. One WebSocket is open at all times.
CLIENT = """
import asyncio, grpc, json, time, websockets
from ray.serve.generated import serve_pb2, serve_pb2_grpc

def say(*words):
    print(json.dumps([time.time(), *words]), flush=True)

async def call(stub):
    while True:
        try:
            say("answer", (await stub.Method1(serve_pb2.UserDefinedMessage(), timeout=60)).greeting)
        except grpc.RpcError as error:
            say("failure", repr(error))
            await asyncio.sleep(0.3)

async def chat():
    while True:
        try:
            async with websockets.connect("ws://demo-serve-svc:8000/") as server:
                say("open", None)
                while True:
                    await server.send("ping")
                    await server.recv()
                    await asyncio.sleep(0.2)
        except websockets.ConnectionClosed as end:
            say("close", end.rcvd and end.rcvd.code)

async def main():
    stub = serve_pb2_grpc.UserDefinedServiceStub(grpc.aio.insecure_channel("demo-serve-svc:9000"))
    await asyncio.wait_for(asyncio.gather(chat(), *(call(stub) for _ in range(6))), 1200)

asyncio.run(main())
"""


def config(word):
    application = {
        "import_path": "greeter:app",
        "deployments": [{"name": "Greeter", "user_config": {"word": word}}],
    }
    servicer = "ray.serve.generated.serve_pb2_grpc.add_UserDefinedServiceServicer_to_server"
    # The test image's protobuf is too old for Serve's reflection.
    options = {"grpc_servicer_functions": [servicer], "enable_reflection": False}
    return {"grpc_options": options, "applications": [application]}


@pytest.fixture(scope="module")
def release(module_namespace):
    module_namespace.apply(CODE | {"data": {"greeter.py": APPLICATION}})
    module_namespace.kubectl(
        "create", "secret", "generic", "s3", "--from-literal=KEY=wJalrXUtnFEMI"
    )
    own_callback = {"RAY_SERVE_HTTP_PROXY_CALLBACK_IMPORT_PATH": "greeter.own_callback"}
    values = {
        "podDefaults": {
            "podConfig": WITH_CODE,
            "env": PATIENT_SERVE | own_callback | {"REVISION": "1"},
            "envFrom": [{"secretRef": {"name": "s3"}}],
        },
        "podTypes": {
            "rayHeadType": {"memory": "4Gi", "rayResources": {"CPU": 0}},
            "cpu": {"memory": "3Gi", "maxWorkers": 1, "rayResources": {"CPU": 4}},
        },
        "serve": {"config": config("hello"), "drainSeconds": DRAIN_SECONDS},
    }
    return module_namespace.install(values, flags=["--wait"])


@pytest.fixture(scope="module")
def service(module_namespace, release):
    service = RayService(module_namespace, release.name)
    module_namespace.start_pod("client", image("ray"), ["python", "-uc", CLIENT])
    wait_until(lambda: replicas(service) == 2, "Serve to add a replica")
    return service


def replicas(service):
    applications = service.status().get("serve", {}).get("applications", [])
    return sum(each["replicas"] for app in applications for each in app["deployments"])


def heard(service, kind, since=0):
    """The client's lines of one kind, each as its time and its detail."""
    lines = service.namespace.logs("client").splitlines(keepends=True)
    said = (json.loads(line) for line in lines if line.startswith("[") and line.endswith("\n"))
    return [(at, detail) for at, of, detail in said if of == kind and at > since]


def wait_for_answer(service, word):
    answer, now = f"{word} {name_of(service.pods('worker')[0])}", time.time()
    wait_until(lambda: answer in dict(heard(service, "answer", now)).values(), answer, interval=1)


def test_a_new_cluster_takes_the_calls_the_websockets_and_the_size_over(release, service):
    old = service.wait_settled()

    release.upgrade({"podDefaults": {"env": {"REVISION": "2"}}}, flags=["--no-hooks"])

    assert service.wait_settled() != old
    wait_for_answer(service, "hello")
    assert (heard(service, "failure"), replicas(service)) == ([], 2)
    events = service.namespace.list("events")
    [left] = [x for x in events if x["message"] == f"{old} takes no more requests."]
    [(closed, code)] = heard(service, "close")
    assert code == 1012
    assert closed >= seconds_of(left["firstTimestamp"]) + DRAIN_SECONDS
    assert len(heard(service, "open")) == 2
    worker = name_of(service.pods("worker")[0])
    assert service.namespace.exec(worker, "cat", "/tmp/own-callback").stdout == "called\n"


@pytest.mark.long
def test_a_bad_user_config_stalls_with_no_secret_and_a_good_one_takes_over(release, service):
    cluster, began = service.wait_settled(), time.time()

    release.upgrade({"serve": {"config": config("")}}, flags=["--no-hooks"])

    assert service.wait_settled(stalled=True) == cluster
    assert "no word for [token] and [secret]" in service.condition("Stalled")["message"]
    assert heard(service, "close", began) == []
    release.upgrade({"serve": {"config": config("hi")}}, flags=["--no-hooks"])
    assert service.wait_settled() == cluster
    wait_for_answer(service, "hi")
    closes = wait_until(
        lambda: heard(service, "close", began), "the old replica's WebSocket to end"
    )
    assert ([code for _, code in closes], heard(service, "failure")) == ([1012], [])


@pytest.mark.long
def test_a_job_keeps_the_old_cluster_while_its_dashboard_is_frozen(release, service):
    namespace, old, [head] = service.namespace, service.wait_settled(), service.pods("head")
    job = ("sh", "-c", "touch /tmp/began; until [ -e /tmp/go ]; do sleep 1; done")
    run(
        sys.executable, "-m", "rayhelm", "run", "demo", "-n", namespace.name, "--detach", "--", *job
    )

    def in_head(script):
        return namespace.exec(name_of(head), "bash", "-c", script, check=False).returncode == 0

    def waits_for():
        members = service.status().get("serve", {}).get("clusters", [])
        return next((x.get("waitingFor") for x in members if x["name"] == old), None)

    wait_until(lambda: in_head("test -e /tmp/began"), "the job to begin")
    assert in_head(
        "kill -STOP $(grep -la 'dashboard/dashboard[.]py' /proc/*/cmdline | cut -d/ -f3)"
    )
    frozen = time.monotonic()
    release.upgrade({"podDefaults": {"env": {"REVISION": "3"}}}, flags=["--no-hooks"])

    wait_until(
        lambda: waits_for() and time.monotonic() > frozen + 100, "its requests to have ended"
    )
    assert waits_for().startswith("1 job(s) to end")
    assert namespace.names("pods", f"{labels.CLUSTER}={old},{labels.ROLE}=head") == [name_of(head)]
    assert in_head("touch /tmp/go")
    assert service.wait_settled() != old
    assert heard(service, "failure") == []


@pytest.mark.long
def test_a_host_without_a_proxy_is_ready_and_gets_no_call(release, service):
    old, began = service.wait_settled(), time.time()
    # With one replica, so that one of the two hosts has no proxy.
    served = config("hi")
    served["applications"][0]["deployments"][0]["autoscaling_config"] = {"max_replicas": 1}
    group = {"hosts": 2, "maxWorkers": 2, "memory": "2Gi"}

    release.upgrade({"podTypes": {"cpu": group}, "serve": {"config": served}}, flags=["--no-hooks"])

    assert service.wait_settled() != old
    wait_until(lambda: sum(map(is_ready, service.pods("worker"))) == 2, "both hosts to be ready")
    hosts = service.pods("worker")
    wait_until(lambda: len(service.in_service()) == 1, "one host alone to serve")
    assert (len(hosts), heard(service, "failure", began)) == (2, [])
    assert service.in_service()[0] in map(name_of, hosts)
