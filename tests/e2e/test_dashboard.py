"""A dashboard that dies comes back, and no work is lost."""

import itertools
import json

import pytest

from support import api
from support.faults import send_signal
from support.images import image
from support.pods import name_of

# `--block` would end all of Ray with the dashboard. The variable and the folder are the command's.
START = "cd /tmp && export OWN='a b' && ray start --head --dashboard-host=0.0.0.0 --block"
JOBS = """
import pathlib
import psutil  # Ray brings it.
from ray.job_submission import JobSubmissionClient

def until(condition):
    while True:
        try:
            if found := condition():
                return found
        except (OSError, RuntimeError, psutil.Error):
            pass
        time.sleep(0.3)

def processes(word):
    found = psutil.process_iter(["cmdline"])
    return [each for each in found if word in " ".join((each.info["cmdline"] or [])[:2])]

def dashboard():
    (process,) = processes("dashboard/dashboard.py")
    words = [word for word in process.cmdline() if not word.startswith("--port-retries")]
    env = {k: v for k, v in process.environ().items() if k not in ("_", "SHLVL", "OLDPWD")}
    return {"words": words, "env": env, "folder": process.cwd()}

def outcome(job):
    until(lambda: jobs.get_job_status(job).is_terminal())
    return [jobs.get_job_status(job), jobs.get_job_logs(job).split()[-1]]

jobs = until(lambda: JobSubmissionClient("http://127.0.0.1:8265"))
before = dashboard()
running = until(lambda: jobs.submit_job(
    entrypoint="touch /tmp/began; until [ -e /tmp/go ]; do sleep 0.2; done; echo finished"
))
until(pathlib.Path("/tmp/began").exists)
hung = processes("ray-dashboard-JobHead")
for module in hung:
    module.suspend()
print("job runs")
input()

new = until(lambda: jobs.submit_job(entrypoint="echo taken"))
pathlib.Path("/tmp/go").touch()
result = {
    "jobs": [outcome(running), outcome(new)],
    "dashboards": [before, dashboard()],
    "hung modules": [module.is_running() for module in hung],
}
"""


def readiness_since(cluster, version):
    """Each change of the Ready condition, however short it was."""
    changes = []
    query = {"watch": "true", "resourceVersion": version, "timeoutSeconds": 1}
    for line in api.request(cluster.namespace.name, "rayclusters", **query):
        conditions = json.loads(line)["object"]["status"]["conditions"]
        changes += [(x["status"], x["reason"]) for x in conditions if x["type"] == "Ready"]
    return [change for change, _ in itertools.groupby(changes)]


@pytest.mark.parametrize(
    ("which", "modules"), [("ray", 1), pytest.param("ray-old", 0, marks=pytest.mark.long)]
)
def test_a_dead_dashboard_starts_again_as_it_was_and_a_running_job_goes_on(
    namespace, which, modules
):
    values = {"image": image(which), "headStartRayCommands": [START]}
    cluster = namespace.install(values).cluster.wait_ready()
    head = cluster.head()

    with cluster.start(JOBS, in_head=True, connect=False, env={"RAY_ADDRESS": None}) as script:
        script.wait_for("job runs")
        version = api.read(namespace.name, "rayclusters")["metadata"]["resourceVersion"]
        send_signal(namespace, head, "SIGKILL", "dashboard.py")
        script.resume()
        result = script.result()

    assert result["jobs"] == [["SUCCEEDED", "finished"], ["SUCCEEDED", "taken"]]
    before, after = result["dashboards"]
    assert after == before
    assert (after["folder"], after["env"]["OWN"]) == ("/tmp", "a b")
    assert result["hung modules"] == [False] * modules
    assert name_of(cluster.wait_ready().head()) == name_of(head)
    changes = readiness_since(cluster, version)
    assert changes[-2:] == [("False", "DashboardDown"), ("True", "HeadReady")]
    assert "takes no jobs" in cluster.wait_told("DashboardDown")["message"]
    assert namespace.logs(name_of(head)).count("dashboard has ended") == 1
    assert "plain way" not in namespace.logs(name_of(head)), "this Ray is listed for the shortcuts"
