"""A run's pods against stand-ins for Ray's head and the Job controller, with faults at any call."""

import io
import json
import random
from dataclasses import replace

import pytest

from rayhelm.clients.dashboard import DashboardError, RayJob, Submission
from rayhelm.jobs import attempts, follow, link, names, pod
from rayhelm.jobs.attempts import Pod
from rayhelm.jobs.definition import Definition
from rayhelm.jobs.log import LogCopy
from rayhelm.jobs.output import Output
from rayhelm.jobs.pod import LEFT_AT_WORK, LEFT_IDLE, PodRun


class Killed(BaseException):
    pass


class World:
    """The clock and the dashboard. Each attempt takes `seconds` and ends with the next code."""

    def __init__(self, codes, seconds=5):
        self.now = 1000.0
        self.codes, self.seconds = list(codes), seconds
        self.records, self.due, self.runs = {}, {}, []
        self.heads = 1
        self.told_to_end = False
        self.fault = lambda: None

    def time(self):
        return self.now

    monotonic = time

    def sleep(self, seconds):
        self.now += seconds
        assert self.now < 1e5, "It never ends."
        for job_id, (moment, code) in sorted(self.due.items(), key=lambda item: item[1]):
            if moment <= self.now and job_id in self.due:
                self.end(job_id, "FAILED" if code else "SUCCEEDED", code, moment)
                self.end(self.records[job_id].metadata.get(names.STOPS), "STOPPED", None, moment)

    def end(self, job_id, status, code=None, moment=None):
        if self.due.pop(job_id, None):
            ended = moment or self.now
            changes = {"status": status, "exit_code": code, "ended": ended}
            self.records[job_id] = replace(self.records[job_id], **changes)

    def lose_head(self):
        self.records, self.due, self.heads = {}, {}, self.heads + 1

    def answer(self, effect):
        self.sleep(0.01)
        self.fault()
        result = effect()
        self.fault()
        return result

    def session(self):
        return self.answer(lambda: str(self.heads))

    def jobs(self):
        return self.answer(lambda: list(self.records.values()))

    def job(self, job_id):
        return self.answer(lambda: self.records.get(job_id))

    def stop(self, job_id):
        self.answer(lambda: self.end(job_id, "STOPPED"))

    def submit(self, job_id, submission):
        self.answer(lambda: job_id in self.records or self.begin(job_id, submission))

    def begin(self, job_id, submission):
        metadata = submission.metadata
        if submission.entrypoint == "work":
            self.runs.append((self.now, self.working()))
            self.due[job_id] = (self.now + self.seconds, self.codes.pop(0) if self.codes else 0)
        else:
            self.due[job_id] = (self.now + float(metadata.get(names.DELAY, 0)), 0)
        self.records[job_id] = RayJob(
            job_id, "RUNNING", submission.entrypoint, metadata=metadata, submitted=self.now
        )

    def working(self):
        return [job_id for job_id in self.due if self.records[job_id].entrypoint == "work"]

    def at(self, seconds, event):
        """Makes something happen at the first call that long from now."""
        moment = self.now + seconds

        def fault():
            if self.now >= moment:
                self.fault = lambda: None
                event()

        self.fault = fault

    def terminate(self):
        self.told_to_end = True


@pytest.fixture
def make(monkeypatch, tmp_path):
    def made(codes=(), seconds=5, **settings):
        world = World(codes, seconds)
        for module in (attempts, follow, link, pod):
            monkeypatch.setattr(module, "time", world)
        definition = Definition("series", Submission("work"), **settings)
        return world, KubernetesJob(world, definition, tmp_path / "report")

    return made


class KubernetesJob:
    def __init__(self, world, definition, report, uid="uid"):
        self.world, self.definition, self.report, self.uid = world, definition, report, uid
        self.codes, self.log = [], io.BytesIO()

    def one_pod(self):
        self.world.told_to_end = False
        own = Pod("job", self.uid, len(self.codes), self.codes.count(LEFT_AT_WORK))
        output = Output(self.log, io.BytesIO())
        run = PodRun(self.world, self.definition, own, output, lambda: self.world.told_to_end)
        try:
            return run.run(self.report)
        except Killed:
            return LEFT_AT_WORK

    def to_the_end(self):
        while (code := self.one_pod()) in (LEFT_AT_WORK, LEFT_IDLE):
            self.world.sleep(min(10 * 2 ** len(self.codes), 600))
            self.codes.append(code)
        report = json.loads(self.report.read_text())
        return code, report["state"], report["attempts"]


def throw(error):
    raise error


def strike_at_random(world, seed, events):
    rng, left = random.Random(seed), [4]

    def fault():
        if left[0] and rng.random() < 0.06:
            left[0] -= 1
            rng.choice(events)()

    world.fault = fault


def kill():
    raise Killed


def no_answer():
    throw(DashboardError(0, "No answer."))


@pytest.mark.parametrize("seed", range(60))
def test_losing_pods_and_answers_changes_neither_the_runs_nor_the_result(make, seed):
    world, job = make([7, 8, 9, 0], seconds=1 + seed % 3 * 20, retries=2)

    def kill_at_work():
        if world.runs:
            kill()

    strike_at_random(world, seed, [no_answer, world.terminate, kill_at_work])

    assert job.to_the_end() == (9, "Failed", 3)
    assert [beside for _, beside in world.runs] == [[], [], []]


@pytest.mark.parametrize("seed", range(150))
def test_without_retries_no_fault_makes_a_second_run(make, seed):
    world, job = make(seconds=2)

    def head_and_answer():
        world.lose_head()
        no_answer()

    strike_at_random(world, seed, [no_answer, world.terminate, kill, head_and_answer])

    code, _, _ = job.to_the_end()

    assert len(world.runs) == 1 or (code, world.runs) == (1, [])


def test_a_lost_head_costs_a_retry_that_waits_for_the_old_pods_to_end(make):
    world, job = make([0, 5], retries=1)
    world.at(1, world.lose_head)

    assert job.to_the_end() == (5, "Failed", 2)
    assert world.runs[1][0] - world.runs[0][0] > 31


@pytest.mark.parametrize("code", [LEFT_AT_WORK, LEFT_IDLE])
def test_a_jobs_code_that_means_another_pod_is_only_reported(make, code):
    _, job = make([code])

    assert job.to_the_end() == (1, "Failed", 1)
    assert json.loads(job.report.read_text())["exitCode"] == code


def test_a_pod_that_leaves_before_it_submits_says_so(make):
    world, job = make()
    world.at(0, world.terminate)

    assert job.to_the_end() == (0, "Succeeded", 1)
    assert job.codes == [LEFT_IDLE]


def test_the_timeout_spans_pods_and_attempts(make):
    world, job = make([1, 1], seconds=60, retries=5, timeout_seconds=100)
    world.at(30, world.terminate)

    assert job.to_the_end() == (124, "TimedOut", 2)
    assert (world.working(), round(world.now)) == ([], 1100)


def test_a_timeout_keeps_the_log_to_its_last_line(make, monkeypatch):
    world, job = make(seconds=500, timeout_seconds=100)
    monkeypatch.setattr(LogCopy, "stream", lambda copy, running: copy.finish(running))
    first = "series-1"
    world.at(1, lambda: world.records.update({first: replace(world.records[first], node="head")}))
    world.log = lambda running, follow: [b"began\n", b"saved\n"][: 1 + running.is_over]

    assert job.to_the_end() == (124, "TimedOut", 1)
    assert job.log.getvalue() == b"began\nsaved\n"


def test_a_pod_that_comes_too_late_spends_a_retry_but_a_resumed_job_does_not(make):
    for failed_pods, expected in (([LEFT_AT_WORK], 2), ([], 1)):
        world, job = make(seconds=500, retries=1)
        world.at(1, world.terminate)
        job.one_pod()
        world.sleep(125)
        assert world.working()
        world.sleep(10)
        assert not world.working()
        job.codes = failed_pods

        assert job.to_the_end() == (0, "Succeeded", expected)


def test_a_timer_that_a_cut_off_pod_leaves_late_is_cancelled_too(make):
    world, job = make(seconds=500)
    late = Submission("timer", metadata={names.STOPS: "series-1", names.DELAY: "130"})
    world.at(100, lambda: world.begin("series-1-timer-1", late))

    assert job.to_the_end() == (0, "Succeeded", 1)


@pytest.mark.parametrize(
    ("settings", "first_ends", "overlap"),
    [
        ({}, "SUCCEEDED", []),
        ({"concurrency_policy": "Replace"}, "STOPPED", []),
        ({"digest": "changed"}, "STOPPED", []),
        ({"concurrency_policy": "Allow"}, "SUCCEEDED", ["series-1"]),
    ],
)
def test_a_run_meets_one_that_kubernetes_no_longer_knows(make, settings, first_ends, overlap):
    world, first = make(seconds=60)
    world.at(1, world.terminate)
    first.one_pod()
    second = KubernetesJob(world, replace(first.definition, **settings), first.report, "other")

    assert second.to_the_end() == (0, "Succeeded", 1)
    assert world.records["series-1"].status == first_ends
    assert world.runs[1][1] == overlap


def test_of_two_runs_that_submit_at_once_the_loser_waits(make):
    world, job = make()
    world.at(0.015, lambda: world.begin("series-1", Submission("work")))

    assert job.to_the_end() == (0, "Succeeded", 1)
    assert [beside for _, beside in world.runs] == [[], []]


def test_a_refused_submission_ends_the_run_with_rays_reason(make):
    world, job = make(retries=3)
    world.submit = lambda *_: throw(DashboardError(400, "Bad runtime_env."))

    assert job.to_the_end() == (1, "Failed", 1)
    assert "Bad runtime_env" in job.report.read_text()


def test_a_run_that_never_reached_the_head_times_out_with_the_cause(make):
    world, job = make(timeout_seconds=100)
    world.fault = lambda: throw(DashboardError(403, "The token is refused."))

    assert job.to_the_end() == (124, "TimedOut", 1)
    assert "while it waited for the cluster. The token is refused" in job.report.read_text()


def test_an_attempt_that_could_not_be_stopped_is_not_said_to_be(make):
    world, job = make(seconds=5000, timeout_seconds=100)
    world.at(50, lambda: setattr(world, "fault", no_answer))

    assert job.to_the_end() == (124, "TimedOut", 1)
    assert "Ray has not confirmed the end of series-1. No answer" in job.report.read_text()
