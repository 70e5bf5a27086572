"""Real storage for a cluster: an S3 server in a pod, or a claim on the node's disk."""

import json
from contextlib import contextmanager

from support.images import image
from support.shell import kubectl, wait_until

KEYS = {"AWS_ACCESS_KEY_ID": "tester", "AWS_SECRET_ACCESS_KEY": "right-key"}
_START_S3 = """echo "$IDENTITIES" >s3.json
weed server -dir=/tmp -ip=127.0.0.1 -master.telemetry=false -master.volumeSizeLimitMB=64 \
  -volume.max=20 -volume.minFreeSpace=0 -s3 -s3.ip.bind=0.0.0.0 -s3.config=s3.json &
until weed shell -master=127.0.0.1:9333 <<<'s3.bucket.create -name team' | grep created; do
  sleep 0.2
done
touch ready; wait"""


def bucket(namespace):
    """Starts SeaweedFS, and returns the values of a cluster that stores there."""
    keys = dict(zip(("accessKey", "secretKey"), KEYS.values(), strict=True))
    tester = {"name": "tester", "credentials": [keys], "actions": ["Read", "Write", "List"]}
    server = namespace.start_pod(
        "s3",
        image("s3"),
        ["bash", "-c", _START_S3],
        env=[{"name": "IDENTITIES", "value": json.dumps({"identities": [tester]})}],
        readinessProbe={
            "exec": {"command": ["bash", "-c", "test -e ready && : </dev/tcp/127.0.0.1/8333"]},
            "periodSeconds": 1,
        },
    )
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s3"}}
    namespace.apply({**secret, "stringData": KEYS})
    env = {
        "AWS_ENDPOINT_URL": f"http://{server['status']['podIP']}:8333",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    pods = {"env": env, "envFrom": [{"secretRef": {"name": "s3"}}]}
    return {"storage": {"url": "s3://team/rayhelm"}, "podDefaults": pods}


@contextmanager
def claim(namespace):
    """Gives the values of a cluster that stores on a new claim."""
    name, ours = namespace.name, {"accessModes": ["ReadWriteMany"], "storageClassName": ""}
    folder = {"path": f"/tmp/rayhelm-claims/{name}", "type": "DirectoryOrCreate"}
    volume = {**ours, "capacity": {"storage": "1Gi"}, "hostPath": folder}
    wish = {**ours, "volumeName": name, "resources": {"requests": {"storage": "1Gi"}}}
    namespace.apply(
        _manifest("PersistentVolume", name, volume),
        _manifest("PersistentVolumeClaim", "logs", wish),
    )
    try:
        # The kubelet makes the folder for root alone.
        _as_root(namespace, "open", ["chmod", "777", "/logs"])
        yield {"storage": {"claim": "logs"}}
        _as_root(namespace, "empty", ["rm", "-r", f"/logs/{name}"])
    finally:
        kubectl("delete", "persistentvolume", name, "--wait=false")


def _as_root(namespace, name, command):
    mounts = [{"name": "logs", "mountPath": "/logs"}]
    container = {"name": name, "image": image("ray"), "command": command, "volumeMounts": mounts}
    spec = {
        "containers": [container],
        "securityContext": {"runAsUser": 0},
        "restartPolicy": "Never",
        "volumes": [{"name": "logs", "persistentVolumeClaim": {"claimName": "logs"}}],
    }
    namespace.apply(_manifest("Pod", name, spec))
    wait_until(lambda: namespace.get("pods", name)["status"]["phase"] == "Succeeded", f"pod {name}")


def _manifest(kind, name, spec):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, "spec": spec}
