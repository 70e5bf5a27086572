"""Stand-ins for a head's dashboard and the API server, which hold a fault still for a command.

The dashboard is a real HTTP server that checks the token as Ray does.
"""

import base64
import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

from rayhelm.clients.kube.errors import Action

READY = {"phase": "Running", "head": {"pod": "head", "ready": True}}


class _Answers(BaseHTTPRequestHandler):
    def do_GET(self):
        head, url = self.server, urlsplit(self.path)
        if head.is_down:
            return
        is_public = url.path.endswith("healthz")
        is_known = is_public or self.headers["Authorization"] == f"Bearer {head.token}"
        status, answer = head.route(url) if is_known else (403, b"Forbidden")
        self.send_response(status)
        self.end_headers()
        self.wfile.write(answer if isinstance(answer, bytes) else json.dumps(answer).encode())

    def log_message(self, *_):
        pass


class StandInHead(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Answers)
        self.token, self.is_down = "first", False
        self.jobs, self.logs, self.actors = {}, {}, []
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def add(self, job_id, /, status="RUNNING", log=None, **details):
        record = {"type": "SUBMISSION", "submission_id": job_id, "entrypoint": "work"}
        self.jobs[job_id] = record | {"status": status, **details}
        if log is not None:
            self.jobs[job_id]["driver_node_id"] = "node"
            self.logs[f"job-driver-{job_id}.log"] = log

    def route(self, url):
        query = {key: values[0] for key, values in parse_qs(url.query).items()}
        match url.path.strip("/").split("/")[1:]:
            case ["jobs"]:
                return 200, list(self.jobs.values())
            case ["jobs", job_id] if job_id in self.jobs:
                return 200, self.jobs[job_id]
            case ["v0", "logs", _]:
                log = self.logs.get(query["filename"])
                return (500, b"Node is dead") if log is None else (200, log)
            case ["v0", "actors"]:
                found = [each for each in self.actors if each["state"] == query["filter_values"]]
                return 200, {"data": {"result": {"result": found[: int(query.get("limit", 100))]}}}
            case ["gcs_healthz"]:
                return 200, b"success"
            case ["version"]:
                return 200, {"session_name": "one"}
        return 404, b"Not found"


class StandInApi:
    """One namespace with the cluster `demo`, whose head pod leads to `head`."""

    namespace = "ml"

    def __init__(self, head):
        self.head, self.transport = head, self
        self.objects, self.pod_logs, self.dialled, self.hidden = {}, {}, [], set()
        self.on_knock = lambda: None
        self.set_status(READY)
        self.set_token(head.token)
        source = {"secretKeyRef": {"name": "token", "key": "token"}}
        env = [
            {"name": "RAY_CLOUD_INSTANCE_ID"},
            {"name": "RAY_AUTH_MODE", "value": "token"},
            {"name": "RAY_AUTH_TOKEN", "valueFrom": source},
        ]
        tags = {"ray-cluster-name": "demo", "ray-node-type": "head"}
        spec = {"containers": [{"env": env}]}
        self.put("Pod", "head", tags, spec=spec, status={"phase": "Running"})

    def put(self, kind, name, tags=(), metadata=(), **body):
        metadata = {
            "name": name,
            "namespace": "ml",
            "uid": f"uid-{name}",
            "labels": dict(tags),
            **dict(metadata),
        }
        metadata |= {"generation": 1, "creationTimestamp": "2026-01-02T03:04:05Z"}
        self.objects[kind, name] = {"apiVersion": "v1", "kind": kind, "metadata": metadata, **body}

    def set_status(self, status):
        self.put("RayCluster", "demo", spec={}, status=status)

    def set_token(self, token):
        self.put("Secret", "token", data={"token": base64.b64encode(token.encode()).decode()})

    def add_run(self, name, *attempts, pod_log=None, notes=(), **status):
        """A finished RayRun. With `pod_log` it is a Job's, whose pod has these lines."""
        times = dict.fromkeys(("started", "ended"), "2026-01-02T03:04:05Z")
        ended = [{"id": each, "cluster": "demo", **times} for each in attempts]
        status = {"state": "Succeeded", "exitCode": 0, "attempts": ended, **times, **status}
        notes = dict(notes) | ({} if pod_log is None else {"cluster.ray.io/of-job": f"uid-{name}"})
        spec = {"cluster": "demo", "entrypoint": "work"}
        self.put("RayRun", name, metadata={"annotations": notes}, spec=spec, status=status)
        if pod_log is not None:
            tags = {"batch.kubernetes.io/controller-uid": f"uid-{name}"}
            container = {"name": "job", "state": {"terminated": {}}}
            self.put("Pod", f"{name}-0", tags, status={"containerStatuses": [container]})
            stamped = [(f"2026-01-02T03:04:{n:02}", x) for n, x in enumerate(pod_log)]
            self.pod_logs[f"{name}-0"] = stamped

    def get(self, kind, namespace, name):
        self._check_right("get", kind)
        return self.objects.get((kind.name, name))

    def list(self, kind, namespace, selector=""):
        self._check_right("list", kind)
        key, _, value = selector.partition(",")[0].partition("=")
        found = (each for (of, _), each in self.objects.items() if of == kind.name)
        labelled = ((each, each["metadata"]["labels"].get(key)) for each in found)
        return [each for each, has in labelled if not key or (has and value in ("", has))]

    def pages(self, kind, namespace, **_):
        yield {"items": self.list(kind, namespace)}

    def has_kind(self, kind, namespace):
        return True

    def send(self, action, path, query=(), **_):
        if action.resource == "pods/log":
            lines = self.pod_logs[path.split("/")[-2]]
            since = query.get("sinceTime", "")[:19]
            text = "".join(f"{second}.5Z {line}\n" for second, line in lines if second >= since)
            return SimpleNamespace(status=200, data=text.encode())
        assert "selfsubjectreviews" in path, f"It went on to {action.verb} {path}."
        return SimpleNamespace(status=404)

    def open_tunnel(self, _kube, _namespace, pod, _port):
        self.dialled.append(pod)
        if pod == "waker":
            self.on_knock()
        elif ("Pod", pod) not in self.objects:
            raise Action("get", "pods/portforward", "ml").refused(404, "No such pod.")
        return socket.create_connection(self.head.server_address)

    def _check_right(self, verb, kind):
        if kind.name in self.hidden:
            denial = f'User "me" cannot {verb} resource "{kind.plural}"'
            raise Action(verb, kind.resource, "ml").refused(403, denial)
