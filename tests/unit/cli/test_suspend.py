import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from rayhelm.clients.dashboard import Dashboard
from rayhelm.sdk.survey import work_in

JOBS = [
    {"type": "SUBMISSION", "submission_id": "train", "status": "PENDING", "entrypoint": "a"},
    {"type": "SUBMISSION", "submission_id": "over", "status": "FAILED", "entrypoint": "a"},
    {"type": "DRIVER", "job_id": "02000000", "status": "RUNNING"},
    {"type": "DRIVER", "job_id": "01000000", "status": "SUCCEEDED"},
]
ACTORS = [
    {"class_name": "Cache", "ray_namespace": "team"},
    {"class_name": "_AutoscalingCoordinatorActor", "ray_namespace": "AutoscalingCoordinator"},
    {"class_name": "Stats", "ray_namespace": "_dataset_stats_actor"},
    {"class_name": "JobSupervisor"},
]


class Answers(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        actors = ACTORS if self.path.endswith("=ALIVE") else []
        body = JOBS if self.path == "/api/jobs/" else {"data": {"result": {"result": actors}}}
        self.wfile.write(json.dumps(body).encode())


def test_work_is_what_has_not_ended_and_is_not_rays_own():
    with HTTPServer(("127.0.0.1", 0), Answers) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        work = work_in(Dashboard(f"http://127.0.0.1:{server.server_port}", lambda: None))
        server.shutdown()
    assert work == ["the job train", "the driver or client 02000000", "the actor Cache"]
