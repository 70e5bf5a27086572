"""A seed's story with runs, under all the faults of a cluster's. In the end each record is true."""

from rayhelm.api import labels
from rayhelm.api import run_marks as marks
from rayhelm.api.run import SUSPENDED
from rayhelm.clients.dashboard import Submission
from simulation.runs import ChartJob, Run, UnreleasedJob
from simulation.seeds import CALM_SECONDS, PERIODS, Story
from simulation.volume_seeds import FIRST_VOLUME_SEED, with_a_volume
from simulation.world import World

_PASSWORD = "a-password-of-the-run"


def play(seed):
    with World(seed, PERIODS) as world:
        (with_a_volume(RunStory) if seed >= FIRST_VOLUME_SEED else RunStory)(world).play()
        return world.checks.trace.hexdigest()


class RunStory(Story):
    ray_runs = True
    standing_tasks = (*Story.standing_tasks, "runs' manager", "history sweeper")

    def __init__(self, world):
        super().__init__(world)
        self.runs, self.others = [], []
        world.jobs.heads_report = self.random.random() < 0.8

    def first_spec(self):
        limit = self.random.choice([{}, {}, {"maxConcurrentRuns": 1}, {"maxConcurrentRuns": 3}])
        return super().first_spec() | limit | self.random.choice([{}, {"sleepAfterMinutes": 0.2}])

    def own_events(self):
        changes = [RunStory.stop_run, RunStory.suspend_run, RunStory.delete_run, RunStory.resync]
        more = [RunStory.lose_head, RunStory.submit_by_hand, RunStory.add_job, *changes]
        return [*[RunStory.add_runs] * 3, *self.random.sample(more, self.random.randint(1, 5))]

    def settings(self):
        choice = self.random.choice
        command = f"{choice(['light', 'heavy'])} {choice([0.2, 3, 8, 40])} {choice([0, 0, 0, 7])}"
        rare = [
            {"timeoutMinutes": 0.3},
            {"priority": 5},
            {"runtimeEnv": {"pip": ["nothing"]}},
            {"runtimeEnv": {"refuse": True}},
        ]
        on_a_worker = [{"entrypointResources": {"CPU": 1}}] * 4
        return {"entrypoint": command, "retries": choice([0, 0, 1, 2])} | choice(
            [*rare, *on_a_worker, *[{}] * 8]
        )

    def add_runs(self, cluster):
        for _ in range(self.random.choice([1, 1, 4]) if len(self.runs) < 12 else 0):
            variables = self.random.choice([None, {"KEY": _PASSWORD}])
            run = Run(cluster, f"run-{next(self.names)}")
            self.runs.append(run.create(variables=variables, **self.settings()))

    def add_job(self, cluster):
        policy = self.random.choice([None, "Allow", "Forbid", "Replace"])
        series = f"{cluster.name}-{policy or f'once{next(self.names)}'}".lower()
        settings = self.settings() | ({"concurrencyPolicy": policy} if policy else {})
        kind = ChartJob if policy else self.random.choice([ChartJob, UnreleasedJob])
        self.runs.append(kind(cluster, f"{series}-{next(self.names)}").create(**settings))

    def submit_by_hand(self, cluster):
        if cluster.session and cluster.head.is_ready and not cluster.status.sleep:
            job_id = f"raysubmit_{next(self.names)}"
            self.world.jobs.submit(cluster.session, job_id, Submission("tiny 3 0"), was_late=True)
            self.others.append((cluster, cluster.session.submitted[job_id]))

    def some_run(self):
        return self.random.sample(self.runs, min(len(self.runs), 1))

    def stop_run(self, cluster):
        for run in self.some_run():
            run.stop()

    def suspend_run(self, cluster):
        for run in self.some_run():
            run.suspend()
            self.world.later(self.random.choice([0.1, 2, 10]), run.suspend, False)

    def delete_run(self, cluster):
        for run in self.some_run():
            if isinstance(run, ChartJob):
                run.delete_job()
            else:
                run.delete()

    def resync(self, cluster):
        for run in self.runs:
            if isinstance(run, ChartJob) and "concurrencyPolicy" not in run.spec:
                self.random.choice([run.delete_job, run.make_way])()
                self.world.later(self.random.choice([0, 5]), run.sync)

    def lose_head(self, cluster):
        for head in self.some_pod(cluster, lambda pod: pod.is_head and pod.is_running):
            self.random.choice([self.world.kubelet.end, cluster.delete_pod])(head)

    def converge(self):
        world, end = self.world, self.world.now + 2 * CALM_SECONDS
        while unfinished := [run for run in self.runs if not self.is_settled(run)]:
            assert world.now < end, (
                f"Runs did not end: {unfinished} {list(world.clusters.values())}"
            )
            for cluster in world.clusters.values():
                cluster.end_work()
                self.give_up_a_lost_token(cluster)
            world.run(2)
        for cluster in world.clusters.values():
            cluster.edit(sleepAfterMinutes=None)
        super().converge()
        world.until(lambda: not any(each.is_running for each in world.jobs.all), 120, step=2)
        for run in self.runs:
            check_record(run)

    def is_settled(self, run):
        has_job = isinstance(run, ChartJob) and (run.job or isinstance(run, UnreleasedJob))
        if has_job and not (run.job and run.told):
            return False
        return run.is_history or not run.resource

    def clean_up(self):
        world = self.world
        alive = [(x, job) for x, job in self.others if job.session is x.session]
        world.until(lambda: all(self.has_record(*each) for each in alive), 120, step=2)
        for cluster in world.clusters.values():
            cluster.delete()
        world.until(
            lambda: all(
                marks.FINISHED in x["metadata"]["labels"] for x in world.api.list("rayruns")
            ),
            200,
            step=2,
        )
        assert not [
            x for x in world.api.list("secrets") if x["metadata"]["name"].endswith("-input")
        ]
        for plural in ("rayruns", "cronjobs", "jobs", "configmaps"):
            for each in world.api.list(plural):
                if "-ray-redis-" not in each["metadata"]["name"]:
                    world.api.delete(
                        plural, each["metadata"]["namespace"], each["metadata"]["name"]
                    )
        # One whose release failed in the storm is left to the cleanup hook.
        for namespace in "ab":
            if world.leader(namespace, labels.RUNS_LEASE):
                world.api.delete("leases", namespace, labels.RUNS_LEASE)
        super().clean_up()

    def has_record(self, cluster, job):
        records = self.world.api.list("rayruns", cluster.namespace)
        own = [
            x for x in records if x["metadata"]["annotations"].get(marks.RAY_JOB) == job.record.id
        ]
        assert len(own) <= 1
        true = "Succeeded" if job.record.status == "SUCCEEDED" else "Failed"
        return own and own[0].get("status", {}).get("state") == true


def check_record(run):
    """Holds it against what really happened."""
    status, executions = run.status, run.executions
    if not run.resource:
        assert run.was_deleted or (run.was_stopped and not executions), f"{run} was lost"
        return
    assert _PASSWORD not in str(run.resource), f"{run} shows a variable"
    suspensions = sum(each.reason == SUSPENDED for each in status.attempts)
    assert suspensions <= run.suspensions, run
    assert len(executions) <= run.spec["retries"] + 1 + suspensions, f"{run} ran too often"
    recorded = [(each.session, each.id) for each in status.attempts]
    for job in executions:
        assert (job.node.pod.session, job.record.id) in recorded, f"{run} hides an attempt"
    for attempt in status.attempts:
        _check_attempt(run, attempt)
    if status.state == "Succeeded":
        assert (status.exit_code, executions[-1].code) == (0, 0), run
    elif status.state == "Stopped":
        assert run.was_stopped or run.spec.get("concurrencyPolicy") == "Replace", run
    elif status.state == "TimedOut":
        assert "timeoutMinutes" in run.spec, run
    elif status.reason != "Refused":
        assert status.tries == run.spec["retries"] + 1, f"{run} failed with tries left"
    if isinstance(run, ChartJob) and run.job:
        assert (run.told.state, run.told.exit_code) == (status.state, status.exit_code), run


def _check_attempt(run, attempt):
    world = run.world
    session = world.ray.sessions[attempt.session]
    job = session.submitted.get(attempt.id)
    assert attempt.ended, run
    if attempt.exit_code is not None:
        code = job.code if job.code >= 0 else 128 - job.code
        assert code == attempt.exit_code, f"{run} has another exit code than {code}"
    if attempt.reason == "HeadLost":
        head = next(pod for pod in world.kubelet.history if pod.name == attempt.head)
        assert head.left, f"{run} blames a sound head"
    else:
        assert job or attempt.reason in (
            "Stopped",
            "JobDeleted",
            "Replaced",
            "Suspended",
            "DeadlineExceeded",
            "Refused",
        ), run
    assert attempt.reason != "OutOfMemory" or not world.jobs.heads_report, (
        f"{run} was let in without room"
    )
