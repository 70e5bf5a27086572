"""How large a release is in Helm's Secret, today and once the code has grown."""

import base64
import http.server
import json
import random
import re
import shutil
import tempfile
import threading

from rayhelm_ci.generate.code import FOLDER, archive, programs
from support.release import CHART
from support.shell import run

KINDS = {
    "v1": ["ConfigMap", "Secret", "Service", "ServiceAccount"],
    "apps/v1": ["Deployment"],
    "batch/v1": ["CronJob", "Job"],
    "cluster.ray.io/v1": ["RayCluster", "RayService"],
    "monitoring.coreos.com/v1": ["PodMonitor", "PrometheusRule"],
    "networking.k8s.io/v1": ["Ingress", "NetworkPolicy"],
    "policy/v1": ["PodDisruptionBudget"],
    "rbac.authorization.k8s.io/v1": ["ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding"],
}


def large_values(clusters=20, jobs=60):
    """Each cluster and each job differs from the others, as real ones do."""
    return {
        "monitoring": {"dashboard": True},
        "clusters": {f"team-{number}": _cluster(number) for number in range(clusters)},
        "jobs": {f"job-{number}": _job(number, clusters) for number in range(jobs)},
    }


def _cluster(number):
    return {
        "image": f"registry.example/team-{number}@sha256:{noise(32, number).hex()}",
        "podTypes": {
            "cpu": {"CPU": 2 + number, "memory": f"{8 + number}Gi", "maxWorkers": 10 + number},
            "gpu": {"GPU": 1, "memory": "16Gi", "nodeSelector": {"pool": f"gpu-{number}"}},
        },
        "networkPolicy": {"enabled": True},
        "ingress": {"enabled": True, "host": f"team-{number}.ray.example"},
    }


def _job(number, clusters):
    return {
        "cluster": f"team-{number % clusters}",
        "entrypoint": f"python main.py --shard {number}",
        "files": {"main.py": f"print({noise(200, -number).hex()!r})\n"},
        "runtimeEnv": {"pip": [f"package-{number}==1.{number}"]},
        "suspend": True,
        **({"schedule": f"{number % 60} 2 * * *"} if number % 2 else {}),
    }


def noise(size, seed=0):
    return random.Random(seed).randbytes(size)


def grown_chart(folder, factor):
    """The chart with each archive that many times as large. What is added does not compress."""
    chart = shutil.copytree(CHART, folder / "rayhelm")
    for seed, (name, files) in enumerate(programs().items()):
        path = chart / FOLDER / f"{name}.tar.bz2"
        more = noise(int((factor - 1) * path.stat().st_size), seed)
        path.write_bytes(archive(files | {"more": more}))
    return chart


def stored_size(values, helm="helm", chart=CHART):
    """What the real Helm puts in the release's Secret, in bytes."""
    with _ApiServer() as server, tempfile.NamedTemporaryFile("w") as kubeconfig:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        json.dump(server.kubeconfig(), kubeconfig)
        kubeconfig.flush()
        flags = ["--skip-crds", "--disable-openapi-validation", f"--kubeconfig={kubeconfig.name}"]
        flags += ["--burst-limit=1000", "--qps=1000", "--values=-"]
        try:
            done = run(
                helm, "install", "demo", chart, *flags, input=json.dumps(values), check=False
            )
        finally:
            server.shutdown()
    assert server.record, done.stderr
    return len(server.record)


class _ApiServer(http.server.ThreadingHTTPServer):
    """A stand-in that holds no object. It notes Helm's first write, the record, and refuses it."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.record = None

    def kubeconfig(self):
        address = f"http://127.0.0.1:{self.server_port}"
        return {
            "clusters": [{"name": "own", "cluster": {"server": address}}],
            "contexts": [{"name": "own", "context": {"cluster": "own"}}],
            "current-context": "own",
        }


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        page = _pages().get(self.path.partition("?")[0])
        self._answer(200 if page else 404, page or {})

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if "json" in self.headers["Content-Type"]:
            body = base64.b64decode(json.loads(body)["data"]["release"])
        # In protobuf the record stands as it is. Base64 of gzip begins like this.
        self.server.record = re.search(rb"H4sI[\w+/=]+", body)[0]
        self._answer(403, {})

    def _answer(self, status, page):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(page).encode())

    def log_message(self, *_):
        pass


def _pages():
    pages = {}
    pages["/version"] = {"major": "1", "minor": "34", "gitVersion": "v1.34.0"}
    pages["/api"] = {"kind": "APIVersions", "versions": ["v1"]}
    pages["/apis"] = {"kind": "APIGroupList", "groups": []}
    pages["/api/v1/namespaces/default/secrets"] = {"apiVersion": "v1", "kind": "SecretList"}
    for version, kinds in KINDS.items():
        resources = [
            {"name": f"{kind.lower()}s", "kind": kind, "namespaced": "ClusterRole" not in kind}
            for kind in kinds
        ]
        group = version.rpartition("/")[0]
        path = f"/apis/{version}" if group else f"/api/{version}"
        pages[path] = {"kind": "APIResourceList", "groupVersion": version, "resources": resources}
        if group:
            versions = [{"groupVersion": version, "version": "v1"}]
            pages["/apis"]["groups"].append({"name": group, "versions": versions})
    return pages
