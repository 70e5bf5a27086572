"""RayRuns and the chart's Jobs as their users see them, with a STAND-IN for a Job's pod."""

import json

from rayhelm.api import labels
from rayhelm.api import run_marks as marks
from rayhelm.api.run import RunStatus
from rayhelm.api.times import timestamp
from rayhelm.clients.kube import CRON_JOBS
from rayhelm_hooks.outdated_jobs import remove_outdated_jobs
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

    is_held = False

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
        notes = {} if "concurrencyPolicy" in self.spec else {marks.POD_TEMPLATE: "{}"}
        job = self._metadata(labels=self._labels, annotations=notes) | {"spec": self._job_spec}
        self._start_pod(self.world.api.create("jobs", job)["metadata"]["uid"])
        return self

    def make_way(self):
        """Runs the preflight's own code, as a sync does that brings another pod."""
        return list(
            remove_outdated_jobs(_HookKube(self.world.api, self.namespace), {self.name: "new"})
        )

    @property
    def _labels(self):
        return {marks.JOB: "entry", marks.CLUSTER: self.cluster.name}

    @property
    def _job_spec(self):
        volumes = [{"name": "job", "configMap": {"name": self.name}}]
        return {"template": {"metadata": {}, "spec": {"volumes": volumes}}, "suspend": self.is_held}

    def _start_pod(self, uid):
        own = self._labels | {marks.JOB_UID: uid}
        pod = self._metadata(f"pod-{uid}", uid=f"pod-{uid}", labels=own, annotations={})
        self.world.api.put("pods", with_metadata(pod, creationTimestamp=timestamp(self.world.now)))
        self.told = None
        self.world.later(1, self._follow, uid)

    @property
    def job(self):
        return self.world.api.get("jobs", self.namespace, self.name)

    def suspend(self, value=True):
        self.suspensions += value
        self.is_held = value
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


class UnreleasedJob(ChartJob):
    """A one-off with `wait: false`, whose Job the operator makes."""

    def sync(self):
        api, notes = self.world.api, {marks.MAKES_JOB: self.name}
        template = {"metadata": {"labels": self._labels}, "spec": self._job_spec}
        metadata = self._metadata(self.spec["series"], labels=self._labels, annotations=notes)
        manifest = CRON_JOBS.manifest(metadata["metadata"], {"jobTemplate": template})
        if stored := api.get("cronjobs", self.namespace, self.spec["series"]):
            api.put("cronjobs", stored | {"spec": manifest["spec"]})
        else:
            api.create("cronjobs", manifest)
            self.told = None
            self._give_pods(None)
        return self

    def suspend(self, value=True):
        self.suspensions += value
        self.is_held = value
        self.sync()

    def _give_pods(self, last):
        uid = self.job and self.job["metadata"]["uid"]
        if uid and uid != last:
            self._start_pod(uid)
        if self.world.api.get("cronjobs", self.namespace, self.spec["series"]):
            self.world.later(1, self._give_pods, uid)


class _HookKube:
    def __init__(self, api, namespace):
        self._api, self.namespace = api, namespace

    def list(self, kind, namespace, _selector):
        return self._api.list(kind.plural, namespace)

    def get(self, kind, namespace, name):
        return self._api.get(kind.plural, namespace, name)

    def patch(self, kind, namespace, name, patch):
        return self._api.patch_metadata(namespace, name, patch, kind.plural)

    def delete(self, kind, namespace, name, resource_version):
        return self._api.delete(kind.plural, namespace, name)
