"""Real Ray, started by our scripts, on IPv6 addresses.

The local cluster hands out only IPv4. So the containers of a head and of a worker share one pod,
whose loopback device is given an IPv6 address that stands in for the head's `status.podIP`.
"""

from rayhelm.api import labels
from rayhelm.manifests import manifests
from rayhelm.manifests.script import STARTED_FILE
from rayhelm.validation.check import check_cluster
from support.pods import is_ready
from support.script import Script
from support.shell import wait_until

ADDRESS = "fd00:7a1::1"
ADD_ADDRESS = f"""
import fcntl, socket, struct
SIOCSIFADDR = 0x8916
address = socket.inet_pton(socket.AF_INET6, "{ADDRESS}")
request = struct.pack("16sIi", address, 128, socket.if_nametoindex("lo"))
fcntl.ioctl(socket.socket(socket.AF_INET6), SIOCSIFADDR, request)
"""
# As people have written it since Ray 1.x. The ports keep the worker's agents off the head's.
JOIN = (
    "ray start --address=$RAY_HEAD_IP:6379 --metrics-export-port=8081 "
    "--dashboard-agent-grpc-port=29465 --runtime-env-agent-port=29466 "
    "--dashboard-agent-listen-port=52465 --min-worker-port=11000"
)
WORK = f"""
from ray.job_submission import JobSubmissionClient
ray.init("[{ADDRESS}]:6379")
ran_on = ray.get(ray.remote(lambda: os.environ["RAY_NODE_TYPE_NAME"]).remote())
jobs = JobSubmissionClient("http://[{ADDRESS}]:8265")
job = jobs.submit_job(entrypoint="true")
while not jobs.get_job_status(job).is_terminal():
    time.sleep(0.2)
for port in (6379, 10001):
    socket.create_connection(("{ADDRESS}", port)).close()
addresses = [node["NodeManagerAddress"] for node in ray.nodes()]
print("worked")
while all(node["Alive"] for node in ray.nodes()):
    time.sleep(0.2)
ends = [node["DeathReasonMessage"] for node in ray.nodes() if not node["Alive"]]
result = [ran_on, jobs.get_job_status(job), addresses, ends]
"""


def both_in_one_pod(ray_image):
    spec = {
        "image": ray_image,
        "auth": {"enabled": False},
        "workerStartRayCommands": [JOIN],
        "podDefaults": {
            "resources": {"requests": {"cpu": "20m"}},
            "workerSetupCommands": [f"until [[ -e {STARTED_FILE} ]]; do sleep 0.2; done"],
        },
    }
    _, pod, worker = manifests(check_cluster("demo", spec)[0], "")
    notes = pod["metadata"]["annotations"]
    notes["worker"] = worker["metadata"]["annotations"][labels.START_SCRIPT]
    pod["metadata"] = {"name": "both", "annotations": notes}
    field = {"fieldPath": "metadata.annotations['worker']"}
    pod["spec"]["volumes"][0]["downwardAPI"]["items"].append(
        {"path": "worker.sh", "fieldRef": field}
    )
    own = {"name": "worker", "command": ["bash", "/etc/rayhelm/worker.sh"], "ports": []}
    pod["spec"]["containers"].append(worker["spec"]["containers"][0] | own)
    for container in pod["spec"]["containers"]:
        others = [each for each in container["env"] if each["name"] != "RAY_HEAD_IP"]
        container["env"] = [*others, {"name": "RAY_HEAD_IP", "value": ADDRESS}]
    pod["spec"]["initContainers"] = [
        {
            "name": "address",
            "image": ray_image,
            "command": ["python", "-c", ADD_ADDRESS],
            "securityContext": {"runAsUser": 0, "capabilities": {"add": ["NET_ADMIN"]}},
        }
    ]
    return pod


def test_a_worker_joins_works_and_drains_and_the_dashboard_takes_a_job(namespace, ray_image):
    namespace.apply(both_in_one_pod(ray_image))
    wait_until(lambda: is_ready(namespace.get("pods", "both")), "the head ready")

    with Script(namespace, "both", WORK, {}, connect=False) as script:
        script.wait_for("worked")
        end = ("exec", "both", "--container=worker", "--", "bash", "-c", "kill 1")
        namespace.kubectl(*end)

        assert script.result() == [
            "rayWorkerType",
            "SUCCEEDED",
            [ADDRESS] * 2,
            ["The pod was deleted."],
        ]
