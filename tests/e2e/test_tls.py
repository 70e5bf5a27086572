"""`tls` on real pods: what a capture shows, who is refused, and renewals under load."""

import sys
import time

import pytest
import yaml

from rayhelm_ci.bench.serve.load import CODE, WITH_CODE, config
from support.authorities import authority_secret
from support.faults import COUNT, QUICK_HEAD, wait_new_head
from support.images import image
from support.jobs import SMALL_PODS, rayhelm
from support.pods import name_of
from support.redis_server import RedisServer
from support.release import CASES
from support.script import CONNECT
from support.serving import PATIENT_SERVE, Load, RayService
from support.shell import TIMEOUT, run, wait_until

TYPES = {"rayHeadType": {"rayResources": {"CPU": 0}}, "cpu": {"maxWorkers": 2}}
VALUES = SMALL_PODS | {"podTypes": TYPES, "idleTimeoutMinutes": 0.05}
# Of what crosses the node's bridge, it looks only at the head's packets.
CAPTURE = """
import socket, sys
tap = socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM, socket.htons(3))
tap.setsockopt(socket.SOL_SOCKET, 33, 2**28)  # SO_RCVBUFFORCE
head, size, is_seen = socket.inet_aton(sys.argv[1]), 0, False
print("listening", flush=True)
while True:
    packet = tap.recv(2**17)
    if head in (packet[12:16], packet[16:20]):
        size, is_seen = size + len(packet), is_seen or b"launch-code-" * 3 in packet
        if b"the-end-" * 3 in packet:
            sys.exit(print(is_seen, size > 50_000))
"""
SEND = """
import socket
task = ray.remote(lambda text: (len(text), ray.util.get_node_ip_address()))
result, worker = ray.get(task.remote(b"launch-code-" * 5000))
socket.socket(type=socket.SOCK_DGRAM).sendto(b"the-end-" * 3, (worker, 9))
"""
STRANGERS = """
import grpc, os
read = lambda name: open(os.environ["RAY_TLS_" + name], "rb").read()
trusted, own = read("CA_CERT"), (read("SERVER_KEY"), read("SERVER_CERT"))
def answers(address, *credentials):
    secure = credentials and grpc.ssl_channel_credentials(*credentials)
    channel = grpc.secure_channel(address, secure) if secure else grpc.insecure_channel(address)
    try:
        channel.unary_unary("/grpc.health.v1.Health/Check")(b"", timeout=30)
    except grpc.RpcError as error:
        return error.code() != grpc.StatusCode.UNAVAILABLE
    return True
head = os.environ["RAY_HEAD_IP"]
[raylet] = [x["NodeManagerPort"] for x in ray.nodes() if x["NodeManagerAddress"] == head]
result = [
    [answers(f"{head}:{port}", *who) for who in ((), (trusted,), (trusted, *own))]
    for port in (6379, 10001, raylet)
]
"""
STEADY = """
import pathlib, time
task = ray.remote(max_retries=0)(lambda n: time.sleep(0.5) or (n, ray.util.get_node_ip_address()))
workers = set()
while len(workers) < 2:
    width = 16 if pathlib.Path("/tmp/more").exists() else 1
    results = ray.get([task.remote(n) for n in range(width)])
    assert [n for n, _ in results] == list(range(width))
    workers |= {address for _, address in results}
result = len(workers)
"""
A_TASK = "print(ray.get(ray.remote(lambda: 6 * 7).remote()))"


@pytest.fixture(autouse=True)
def no_usage_reports(monkeypatch):
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")


def shows_an_argument(cluster):
    """Whether a capture of the head's traffic has a task's argument in the clear."""
    namespace, head = cluster.namespace, cluster.head()
    name, rights = f"tap-{name_of(head)}", {"capabilities": {"add": ["NET_RAW", "NET_ADMIN"]}}
    container = {
        "name": "tap",
        "image": image("ray"),
        "command": ["python", "-c", CAPTURE, head["status"]["podIP"]],
        "securityContext": {"runAsUser": 0, **rights},
    }
    spec = {"hostNetwork": True, "nodeName": head["spec"]["nodeName"], "restartPolicy": "Never"}
    pod = {"metadata": {"name": name}, "spec": spec | {"containers": [container]}}
    namespace.apply({"apiVersion": "v1", "kind": "Pod", **pod})
    wait_until(
        lambda: "listening" in namespace.kubectl("logs", name, check=False).stdout, "the tap"
    )
    assert cluster.run(SEND, in_head=True) == 60_000
    wait_until(lambda: namespace.get("pods", name)["status"]["phase"] == "Succeeded", "its report")
    is_seen, has_seen_the_traffic = namespace.logs(name).split()[1:]
    assert has_seen_the_traffic == "True"
    return is_seen == "True"


def connect(namespace):
    ports = "--client-port=0", "--dashboard-port=0"
    code = f"import ray, time{CONNECT}{A_TASK}"
    return run(*rayhelm(namespace, "connect", "demo", *ports, "--", sys.executable, "-c", code))


def wait_for_a_new_head(cluster, old):
    wait_until(lambda: name_of(cluster.head() or old) != name_of(old), "a new head")
    cluster.wait_ready()
    assert cluster.status()["autoscalerRetries"] == 0


def test_turning_it_on_hides_arguments_and_refuses_strangers(namespace):
    release = namespace.install(VALUES)
    cluster = release.cluster.wait_ready()
    plain = cluster.head()
    assert shows_an_argument(cluster)

    release.upgrade({"tls": True})
    wait_for_a_new_head(cluster, plain)

    assert not shows_an_argument(cluster)
    assert connect(namespace).stdout == "42\n"
    assert cluster.run(STRANGERS, in_head=True) == [[False, False, True]] * 3
    assert "TLS: the certificates hold until" in cluster.screen()


@pytest.mark.long
def test_a_renewal_under_load_loses_nothing_and_all_else_works(namespace):
    namespace.apply(first := authority_secret("ours", time.time()))
    release = namespace.install(VALUES, {"tls": {"existingSecret": "ours"}, "restricted": True})
    cluster = release.cluster.wait_ready()
    old = cluster.head()
    with cluster.start(STEADY, in_head=True) as load:
        cluster.wait_joined(1)
        namespace.apply(second := authority_secret("ours", time.time()))
        wait_until(lambda: cluster.status()["tls"].get("renewal"), "a renewal")
        assert (
            namespace.get("secrets", "demo-ray-tls")["data"]["ca.crt"] == first["data"]["tls.crt"]
        )
        namespace.write(name_of(old), "/tmp/more", "")
        assert load.result() == 2

    wait_for_a_new_head(cluster, old)
    assert namespace.get("secrets", "demo-ray-tls")["data"]["ca.crt"] == second["data"]["tls.crt"]
    release.helm("test", "demo", f"--timeout={TIMEOUT}s")
    release.upgrade({"sleepAfterMinutes": 0.1})
    wait_until(lambda: cluster.status()["phase"] == "Sleeping" and not cluster.head(), "its sleep")
    release.upgrade({"sleepAfterMinutes": 5})
    done = run(*rayhelm(namespace, "run", "--", "python", "-c", f"import ray; {A_TASK}"))
    assert ("42\n" in done.stdout, "andshake" in done.stdout) == (True, False)
    release.uninstall()
    wait_until(lambda: namespace.names("secrets") == ["ours"], "only the user's Secret")


@pytest.mark.long
def test_the_probe_spares_a_sound_head_and_ends_a_frozen_one(namespace):
    cluster = namespace.install(VALUES, {"tls": True}).cluster.wait_ready()
    head = cluster.head()
    probe = head["spec"]["containers"][0]["livenessProbe"]["exec"]["command"]
    namespace.exec(name_of(head), *probe)
    noise = namespace.exec(
        name_of(head), "sh", "-c", "cat /tmp/ray/session_latest/logs/gcs_server.err"
    )
    assert "andshake" not in noise.stdout

    freeze = "kill -STOP $(grep -lx gcs_server /proc/*/comm | cut -d/ -f3)"
    namespace.exec(name_of(head), "bash", "-c", freeze)

    wait_until(lambda: name_of(cluster.head() or head) != name_of(head), "a new head")
    cluster.wait_ready()


@pytest.mark.long
def test_a_file_with_rays_own_variables_and_certificates_works(namespace):
    namespace.apply(authority_secret("test-ca", time.time(), files=("ca.crt", "ca.key")))
    values = yaml.safe_load((CASES / "faults/tls.values.yaml").read_text())
    cluster = namespace.install(values, {"idleTimeoutMinutes": 0.05}).cluster.wait_ready()

    assert connect(namespace).stdout == "42\n"
    assert cluster.run(STRANGERS, in_head=True) == [[False, False, True]] * 3
    cluster.wait_workers(0)


@pytest.mark.long
def test_an_old_ray_with_a_start_of_its_own(namespace):
    start = {"workerStartRayCommands": ["ray stop", "ray start --address=$RAY_HEAD_IP:6379"]}
    values = {"tls": True, "image": image("ray-old"), **start}
    cluster = namespace.install(VALUES, values).cluster.wait_ready()
    assert not shows_an_argument(cluster)
    cluster.wait_workers(0)


@pytest.mark.long
def test_with_redis_a_worker_finds_the_next_head_through_its_service(namespace):
    values = QUICK_HEAD, RedisServer(namespace).values(), {"tls": True}
    cluster = namespace.install(*values, flags=["--no-hooks"]).cluster.wait_ready()
    assert cluster.run(COUNT, in_head=True) == 1
    head = cluster.head()

    namespace.kubectl("delete", "pod", name_of(head), "--wait=false")
    wait_new_head(cluster, head)

    assert cluster.wait_ready().run(COUNT, in_head=True) == 2


@pytest.mark.long
@pytest.mark.alone
def test_a_service_is_renewed_and_loses_no_request(namespace):
    namespace.apply(CODE, authority_secret("ours", time.time()))
    values = {
        "tls": {"existingSecret": "ours"},
        "podDefaults": {"podConfig": WITH_CODE, "env": PATIENT_SERVE},
        "podTypes": {"rayHeadType": {"memory": "4Gi"}, "cpu": {"memory": "2Gi"}},
        "serve": {"config": config(), "drainSeconds": 10},
    }
    service = RayService(namespace, namespace.install(VALUES, values, flags=["--wait"]).name)
    old = service.wait_settled()
    wait_until(lambda: service.in_service() == [*map(name_of, service.pods("worker"))], "a worker")
    load = Load(service)

    namespace.apply(authority_secret("ours", time.time()))
    wait_until(lambda: len(service.clusters()) == 2, "a second cluster")

    assert service.wait_settled() != old
    requests = load.take()
    assert ([x for x in requests if x.error], len({x.answer for x in requests})) == ([], 2)
