"""What Kubernetes' Job controller makes of each way in which a job's pod can end.

No node here can reboot, so the pods stay unscheduled and the test writes what a kubelet would.
"""

import json

from support.chart import as_list, of_kind, render
from support.jobs import Job
from support.pods import name_of
from support.shell import wait_until

DISRUPTED = {"type": "DisruptionTarget", "status": "True"}
# By the job's name: the container's exit code, if it has begun, and the pod's conditions.
LOST = {
    "killed": (137, []),
    "deleted": (143, []),
    "rebooted": (255, []),
    "disrupted": (1, [DISRUPTED]),
    "refused": (None, []),
}
ENDS = LOST | {"failed": (7, [])}


def end_pod(namespace, job, code, conditions):
    [pod] = wait_until(job.pods, f"a pod of {job.name}")
    ended = {"name": "job", "image": "none", "imageID": "", "ready": False, "restartCount": 0}
    ended["state"] = {"terminated": {"exitCode": code}}
    status = {"phase": "Failed", "conditions": conditions, "containerStatuses": code and [ended]}
    patch = f"--patch={json.dumps({'status': status})}"
    namespace.kubectl("patch", "pod", name_of(pod), "--subresource=status", "--type=merge", patch)


def test_a_lost_pod_is_replaced_and_only_the_runs_own_code_fails_the_job(namespace):
    entries = {name: {"entrypoint": "true"} for name in ENDS}
    values = {"operator": {"nodeSelector": {"no": "node"}}, "jobs": entries}
    objects = render(values, f"--namespace={namespace.name}", "--no-hooks")
    namespace.kubectl("create", "--filename=-", input=as_list(of_kind(objects, "Job").values()))
    jobs = {name: Job(namespace, name) for name in ENDS}

    for name, end in ENDS.items():
        end_pod(namespace, jobs[name], *end)

    wait_until(lambda: all(len(jobs[x].pods()) == 2 for x in LOST), "the next pods", timeout=60)
    assert {name: job.condition() for name, job in jobs.items() if job.condition()} == {
        "failed": "Failed"
    }
