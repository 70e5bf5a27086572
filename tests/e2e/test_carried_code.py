"""The operator and the hooks on the stock image, and the ways to and from an image of one's own."""

import shutil

from rayhelm_ci.generate.code import FOLDER, archive, programs
from support.faults import COUNT
from support.images import image
from support.pods import is_ready, name_of
from support.release import CHART
from support.shell import wait_until
from support.stored_release import noise

OPERATOR = "app.kubernetes.io/component=operator"
# What urllib3 1.26 does in another way than the version of the other tests.
USE_THE_CLIENT = """
import dataclasses, sys, threading, urllib3
sys.path.insert(0, "/tmp/rayhelm-code")
from rayhelm.clients.kube import PODS, Kube
from rayhelm.clients.kube.watcher import Watcher
from rayhelm.clients.kube.connections import open_pool
import rayhelm

kube, streaming = Kube.connect(), threading.Event()
watcher = Watcher(kube, PODS, kube.namespace, "", list, lambda *_: streaming.set(), 600)
watcher.start()
for count in range(600):
    kube.patch(PODS, kube.namespace, sys.argv[1], {"metadata": {"labels": {"n": str(count)}}})
    if streaming.wait(0.5):
        break
watcher.stop()
for thread in set(threading.enumerate()) - {threading.current_thread()}:
    thread.join(60)
print(rayhelm.EDITION, "on urllib3", urllib3.__version__[:4])
print("streamed:", streaming.is_set(), "threads:", threading.active_count())

misnamed = dataclasses.replace(kube.transport.credentials, server_name="other.invalid")
try:
    open_pool(misnamed, 1).request("GET", misnamed.host + "/version", retries=False)
except urllib3.exceptions.SSLError as error:
    print("refused:", "other.invalid" in str(error))
"""
PROBE_BY_IPV6 = "import urllib.request as r; print(r.urlopen('http://[::1]:8080/healthz').status)"


def serving_operator(namespace):
    def serving():
        pods = namespace.list("pods", OPERATOR)
        lease = namespace.get("leases", "rayhelm-operator") or {"spec": {}}
        holder = lease["spec"].get("holderIdentity") or ""
        alone = len(pods) == 1 and is_ready(pods[0])
        return pods[0] if alone and holder.endswith(name_of(pods[0])) else None

    namespace.kubectl("rollout", "status", "deployment/demo-ray-operator", "--timeout=4m")
    return wait_until(serving, "one operator, which holds the Lease")


def with_new_code(folder):
    """It needs more ConfigMaps, for the operator and for the preflight."""
    chart = shutil.copytree(CHART, folder / "rayhelm")
    for program in ("operator", "preflight"):
        files = programs()[program] | {"more": noise(140_000)}
        files["rayhelm/__init__.py"] += b"EDITION = 'second'\n"
        (chart / FOLDER / f"{program}.tar.bz2").write_bytes(archive(files))
    return chart


def test_the_code_moves_to_an_image_and_back_and_changes_with_no_ray_pod_restarted(
    namespace, tmp_path
):
    release = namespace.install({"podTypes": {"worker": {"maxWorkers": 1}}})
    cluster = release.cluster.wait_ready()
    assert cluster.run(COUNT, in_head=True) == 1
    operators = [serving_operator(namespace)]

    def upgrade(values):
        assert "Preflight of demo: passed" in release.upgrade(values).stderr
        operators.append(serving_operator(namespace))

    upgrade({"operator": {"image": image("operator")}, "maxWorkers": 5})
    cluster.wait_ready()
    assert namespace.names("configmaps") == ["kube-root-ca.crt"]
    upgrade({"operator": {"image": None}, "maxWorkers": 6})
    cluster.wait_ready()
    release.chart = with_new_code(tmp_path)
    upgrade({})

    ran = [pod["spec"]["containers"][0]["image"] for pod in operators]
    assert ran == [image("ray"), image("operator"), image("ray"), image("ray")]
    assert len(set(map(name_of, operators))) == 4
    assert cluster.run(COUNT, in_head=True) == 2
    assert len(namespace.history.created("demo")) == len(cluster.pods()) == 2

    last = name_of(operators[-1])
    assert namespace.exec(last, "python", "-c", USE_THE_CLIENT, last).stdout.splitlines() == [
        "second on urllib3 1.26",
        "streamed: True threads: 1",
        "refused: True",
    ]
    # On an IPv6 cluster, the kubelet's probes come by IPv6.
    assert namespace.exec(last, "python", "-c", PROBE_BY_IPV6).stdout == "200\n"


def test_a_base_image_that_cannot_run_the_code_says_what_to_set(namespace):
    release = namespace.release()
    refused = release.install({"operator": {"baseImage": image("ray-old")}}, check=False)
    assert refused.returncode != 0
    assert "its Python is 3.8" in refused.stderr
    assert "set operator.image" in refused.stderr
