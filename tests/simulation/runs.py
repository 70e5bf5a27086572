"""RayRuns and the chart's Jobs as their users see them, with a STAND-IN for a Job's pod."""

import json

from rayhelm.api import labels
from rayhelm.api import run_marks as marks
from rayhelm.api.run import RunStatus
from rayhelm.api.times import timestamp
from simulation.api_server import with_metadata


class Run:
    def __init__(self, cluster, name):
        self.world, self.namespace, self.name = cluster.world, cluster.namespace, name
        self.cluster, self.spec = cluster, {}
        self.suspensions = 0
        self.was_stopped = self.was_deleted = False

    def __repr__(self):
        return f"{self.name} {self.spec}: {self.resource and self.resource.get('status')}"

    def create(self, entrypoint="light 2 0", variables=None, notes=None, **spec):
        self.spec = {"cluster": self.cluster.name, "entrypoint": entrypoint, **spec}
        notes = (notes or {}) | ({marks.INPUT: marks.input_name(self.name)} if variables else {})
        manifest = {"apiVersion": labels.API_VERSION, "kind": labels.RUN_KIND, "spec": self.spec}
        made = self.world.api.create("rayruns", manifest | self._metadata(annotations=notes))
        if variables:
            self.world.later(0.05, self.give_input, made["metadata"]["uid"], variables)
        return self

    def give_input(self, owner, variables):
        secret = self._metadata(marks.input_name(self.name), ownerReferences=[{"uid": owner}])
        data = {marks.VARIABLES_KEY: json.dumps(variables)}
        self.world.api.create("secrets", secret | {"stringData": data})

    @property
    def resource(self):
        return self.world.api.get("rayruns", self.namespace, self.name)

    @property
    def status(self):
        return RunStatus.model_validate((self.resource or {}).get("status", {}))

    @property
    def is_history(self):
        return bool(self.resource) and marks.FINISHED in self.resource["metadata"].get("labels", {})

    @property
    def executions(self):
        return self.world.jobs.of(self.name)

    @property
    def is_running(self):
        return any(each.is_running for each in self.executions)

    def suspend(self, value=True):
        self.suspensions += value
        if stored := self.resource:
            changed = with_metadata(stored, generation=stored["metadata"]["generation"] + 1)
            self.world.api.put("rayruns", changed | {"spec": stored["spec"] | {"suspend": value}})

    def stop(self):
        if stored := self.resource:
            self.was_stopped = True
            notes = stored["metadata"].get("annotations", {}) | {marks.STOP: "its owner"}
            self.world.api.put("rayruns", with_metadata(stored, annotations=notes))

    def delete(self):
        if self.resource:
            self.was_deleted = True
            self.world.api.delete("rayruns", self.namespace, self.name)

    def wait_running(self, seconds=60):
        self.world.until(
            lambda: self.is_running and self.status.state == "Running", seconds, about=self
        )
        return self

    def result(self, seconds=120):
        self.world.until(lambda: self.is_history, seconds, about=self)
        return self.status

    def _metadata(self, name=None, **more):
        return {"metadata": {"namespace": self.namespace, "name": name or self.name, **more}}


class ChartJob(Run):
    """A one-off, unless it has a `concurrencyPolicy`."""

    def create(self, entrypoint="light 2 0", **settings):
        self.spec = {"entrypoint": entrypoint, "series": self.name.rpartition("-")[0], **settings}
        self.world.api.create(
            "configmaps", self._metadata() | {"data": {"job.json": json.dumps(self.spec)}}
        )
        return self.sync()

    def sync(self):
        """As Helm or Argo CD does, again and again."""
        if self.job:
            return self
        api, own = self.world.api, {marks.JOB: "entry", marks.CLUSTER: self.cluster.name}
        notes = {} if "concurrencyPolicy" in self.spec else {marks.POD_TEMPLATE: "{}"}
        template = {"spec": {"volumes": [{"name": "job", "configMap": {"name": self.name}}]}}
        job = self._metadata(labels=own, annotations=notes) | {"spec": {"template": template}}
        uid = api.create("jobs", job)["metadata"]["uid"]
        own = own | {"batch.kubernetes.io/controller-uid": uid}
        pod = self._metadata(f"pod-{uid}", uid=f"pod-{uid}", labels=own, annotations={})
        api.put("pods", with_metadata(pod, creationTimestamp=timestamp(self.world.now)))
        self.told = None
        self.world.later(1, self._follow, uid)
        return self

    @property
    def job(self):
        return self.world.api.get("jobs", self.namespace, self.name)

    def suspend(self, value=True):
        self.suspensions += value
        if job := self.job:
            self.world.api.put("jobs", job | {"spec": job["spec"] | {"suspend": value}})

    def delete_job(self):
        if self.job:
            self.was_stopped = True
            self.world.api.delete("jobs", self.namespace, self.name)

    def end_job(self, kind):
        condition = {
            "type": kind,
            "status": "True",
            "lastTransitionTime": timestamp(self.world.now),
        }
        self.world.api.put("jobs", self.job | {"status": {"conditions": [condition]}})

    def _follow(self, uid):
        pod = self.world.api.get("pods", self.namespace, f"pod-{uid}")
        news = json.loads(pod["metadata"]["annotations"].get(marks.POD_NEWS, '{"status": {}}'))
        status = RunStatus.model_validate(news["status"])
        is_current = self.job and self.job["metadata"]["uid"] == uid
        if is_current and not status.is_final:
            self.world.later(1, self._follow, uid)
            return
        self.world.api.put("pods", pod, exists=False)
        if is_current:
            self.told = status
            self.end_job("Failed" if status.exit_code else "Complete")
