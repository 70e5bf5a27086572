"""What becomes of runs: their order, their reasons, their records and their cost."""

import pytest
from prometheus_client import REGISTRY

from rayhelm.api import run_marks as marks
from rayhelm.api.bill import days_until
from rayhelm.api.demand import Shape
from rayhelm.api.times import seconds_of
from rayhelm.clients.dashboard import DashboardError, Submission
from simulation.process import Fate
from simulation.ray import Task
from simulation.runs import ChartJob, Run

CPU = {"name": "cpu", "CPU": 1, "maxWorkers": 2, "cost": 3600}
ON_A_WORKER = {"entrypointResources": {"CPU": 1}}
FOREVER = "light 9999 0"


@pytest.fixture
def cluster(world):
    world.start_operator(ray_runs=True).runs.shortest_poll = 0.25
    return world.running_cluster(CPU, idleTimeoutMinutes=0.1)


def says(run, text, seconds=30):
    run.world.until(lambda: text in (run.status.message or ""), seconds, about=run)


def reasons(status):
    return [each.reason for each in status.attempts]


def test_runs_start_by_priority_and_then_in_the_order_of_their_creation(world, cluster):
    cluster.edit(maxConcurrentRuns=1)
    world.run(2)
    Run(cluster, "first").create("light 20 0").wait_running()
    # All within one second, and against the alphabet.
    late = [Run(cluster, name).create(priority=int(name == "x")) for name in "zyxw"]
    says(
        late[0],
        "Number 2 in the queue. It waits for another run to end, since maxConcurrentRuns is 1.",
    )
    world.restart_operator()

    late[-1].result()

    assert [job.run for job in world.jobs.all] == ["first", "x", "z", "y", "w"]
    waited = seconds_of(late[-1].status.started) - seconds_of(late[-1].status.queued)
    assert waited > 20
    assert seconds_of(late[-1].status.ended) - seconds_of(late[-1].status.started) <= 4


@pytest.mark.parametrize(("kind", "most"), [("heavy", 2), ("light", 7)])
def test_the_head_takes_as_many_drivers_as_such_drivers_leave_room_for(world, cluster, kind, most):
    runs, counts = [Run(cluster, f"r{n}").create(f"{kind} 40 0") for n in range(9)], set()

    world.until(lambda: counts.add(sum(x.is_running for x in runs)) or runs[-1].is_history, 400, 1)

    assert max(counts) == most
    assert {run.result().state for run in runs} == {"Succeeded"}


def test_light_runs_do_not_vouch_for_heavy_ones(world, cluster):
    Run(cluster, "light").create().result()

    runs = [Run(cluster, f"r{n}").create("heavy 5 0") for n in range(6)]

    assert {run.result().state for run in runs} == {"Succeeded"}


def test_a_head_that_reports_no_memory_is_not_overfilled(world, cluster):
    world.jobs.heads_report = False

    runs = [Run(cluster, f"r{n}").create("heavy 10 0") for n in range(6)]

    assert {run.result().state for run in runs} == {"Succeeded"}


def test_a_driver_that_outgrows_the_head_is_told_so(cluster):
    status = Run(cluster, "r").create("huge 10 0").result()

    assert (status.reason, status.exit_code) == ("OutOfMemory", 137)


def test_a_run_for_a_worker_holds_up_none_for_the_head(world, cluster):
    holder, waiter = (Run(cluster, name).create(FOREVER, **ON_A_WORKER) for name in "ab")

    assert Run(cluster, "c").create().result().state == "Succeeded"

    holder.wait_running()
    says(waiter, "It waits for CPU, of which other runs' entrypoints hold all that can be spared")


def test_entrypoints_that_hold_what_tasks_need_say_so(world, cluster):
    cluster.edit(podTypes=[CPU | {"maxWorkers": 1}])
    run = Run(cluster, "greedy").create(FOREVER, **ON_A_WORKER).wait_running()

    cluster.submit()

    says(run, "Tasks wait for CPU=1, which the entrypoints of greedy hold.")
    assert REGISTRY.get_sample_value(
        "rayhelm_runs_blocked", {"namespace": "team", "cluster": "demo"}
    )


def test_a_run_waits_for_the_minimum_only_while_that_can_come(world, cluster):
    world.kubelet.join_seconds = 20, 20
    cluster.edit(podTypes=[CPU | {"minWorkers": 2}])
    run = Run(cluster, "sized").create()
    says(run, "It waits for the cluster's minWorkers.")
    run.wait_running()
    assert sum(bool(pod.node) for pod in cluster.workers()) == 2

    world.kubelet.unschedulable.add("cpu")
    cluster.delete_pod(cluster.workers()[0])
    world.run(5)

    assert Run(cluster, "anyhow").create().result(700).state == "Succeeded"


def test_a_run_whose_worker_only_the_next_head_can_get_does_not_keep_the_old_one(world, cluster):
    old = cluster.head
    Run(cluster, "busy").create("light 60 0").wait_running()
    cluster.change_token()
    world.until(lambda: cluster.status.outdated)

    run = Run(cluster, "r").create(**ON_A_WORKER)

    assert (reasons(run.result(200)), run.status.tries) == (["HeadOutdated", "Succeeded"], 1)
    assert not old.is_live


def test_a_queued_run_wakes_the_cluster_which_then_sleeps_again(world, cluster):
    cluster.edit(sleepAfterMinutes=0.2)
    world.until(lambda: not cluster.head)

    run = Run(cluster, "r").create("light 30 7")

    assert run.result().exit_code == 7
    world.until(lambda: not cluster.head)
    assert run.status.log.endswith("code 7\n")
    world.until(lambda: not world.leader(lease_name="rayhelm-runs"))


def test_no_attempt_follows_while_the_lost_heads_worker_may_run_the_last(world, cluster):
    run = Run(cluster, "r").create("light 20 0", retries=1, **ON_A_WORKER).wait_running()
    [worker] = cluster.workers()
    world.kubelet.silence(worker)

    world.kubelet.end(cluster.head)

    says(run, "Its workers have yet to end.")
    assert reasons(run.result(300)) == ["HeadLost", "Succeeded"]
    assert run.executions[1].began > worker.left


@pytest.mark.parametrize("fate", [{"answer": 500}, {"status": 500}])
def test_an_attempt_that_was_never_sent_costs_no_retry_when_the_head_is_lost(world, cluster, fate):
    def spoil(call):
        if call.plural == "rayruns" and "'attempts': [{" in str(call.body) and cluster.session:
            world.kubelet.end(cluster.head)
            world.rules.clear()
            return Fate(**fate)
        return None

    world.rules.append(spoil)

    assert reasons(Run(cluster, "r").create().result()) == ["Succeeded"]


def test_a_record_that_cannot_be_written_holds_up_no_other(world, cluster):
    world.rules.append(lambda call: Fate(status=422) if call.name == "refused" else None)
    refused = Run(cluster, "refused").create()

    assert Run(cluster, "next").create().result().state == "Succeeded"
    assert not refused.executions


def test_a_request_that_arrives_after_the_stop_starts_nothing(world, cluster):
    run = Run(cluster, "r").create(FOREVER)
    world.gcs_delays = lambda: (25, 0) if run.status.attempts and not run.was_stopped else (0, 0)
    world.until(lambda: run.status.attempts, step=0.001)
    world.run(0.1)

    run.stop()

    assert run.result().state == "Stopped"
    world.run(40)
    assert not run.executions


def test_a_run_that_is_deleted_on_its_way_to_ray_keeps_its_place_until_it_has_ended(world, cluster):
    cluster.edit(maxConcurrentRuns=1)
    world.run(2)
    first, second, submit = Run(cluster, "first"), Run(cluster, "second"), world.jobs.submit

    def delete_as_it_arrives(*request):
        world.jobs.submit = submit
        first.delete()
        submit(*request)

    world.jobs.submit = delete_as_it_arrives
    first.create(FOREVER)

    assert second.create().result().state == "Succeeded"
    deleted, other = world.jobs.all
    assert deleted.record.ended <= other.record.submitted


def test_with_redis_a_driver_on_a_worker_outlives_the_head_and_one_on_the_head_is_retried(world):
    world.start_operator(ray_runs=True)
    cluster = world.running_cluster(CPU, faultTolerance={"redis": {"address": "redis:6379"}})
    away = Run(cluster, "away").create("light 60 0", **ON_A_WORKER).wait_running()
    home = Run(cluster, "home").create("light 20 0", retries=1).wait_running()

    world.kubelet.end(cluster.head)

    assert (reasons(away.result()), reasons(home.result())) == (
        ["Succeeded"],
        ["HeadLost", "Succeeded"],
    )


def test_with_redis_an_attempt_that_never_arrived_does_not_lend_its_id_to_the_next(world):
    world.start_operator(ray_runs=True)
    cluster = world.running_cluster(CPU, faultTolerance={"redis": {"address": "redis:6379"}})
    submit = world.jobs.submit

    def die_before_storing_it(*request):
        world.jobs.submit = submit
        world.kubelet.end(cluster.head)

    world.jobs.submit = die_before_storing_it

    run = Run(cluster, "r").create("light 20 0", retries=1)

    attempts = [(each.id, each.reason) for each in run.result().attempts]
    assert attempts == [("r", "HeadLost"), ("r-2", "Succeeded")]


@pytest.mark.parametrize(
    "how", [Run.delete, Run.stop, Run.suspend, ChartJob.delete_job, ChartJob.suspend]
)
def test_it_is_stopped_within_five_seconds(world, cluster, how):
    kind = Run if how in (Run.delete, Run.stop, Run.suspend) else ChartJob
    run = kind(cluster, "demo-ray-job-a-1").create(FOREVER, retries=3).wait_running()

    how(run)

    world.until(lambda: not run.is_running, 5)
    world.run(60)
    assert len(run.executions) == 1


def test_its_conditions_tell_helm_and_flux_how_it_stands(world, cluster):
    def conditions():
        return [each.type for each in run.status.conditions]

    run = Run(cluster, "a").create("light 30 7").wait_running()
    assert conditions() == ["Reconciling"]
    run.suspend()
    world.until(lambda: run.status.state == "Suspended")
    assert conditions() == []
    run.suspend(False)
    run.result()
    assert conditions() == ["Finished", "Failed", "Stalled"]


def test_a_job_whose_record_was_deleted_is_told_so_and_gets_no_other(world, cluster):
    job = ChartJob(cluster, "demo-ray-job-a-1").create(FOREVER).wait_running()

    job.delete()

    assert world.until(lambda: job.told).message == "It was stopped because its RayRun was deleted."
    world.restart_operator()
    world.run(60)
    assert (job.resource, len(job.executions), job.is_running) == (None, 1, False)


def test_a_one_off_runs_once_however_often_its_job_comes_back(world, cluster):
    cluster.edit(history={"runs": 0})
    job = ChartJob(cluster, "demo-ray-job-a-1").create("light 1 7")
    assert "code 7" in job.result().log

    for wait in (1, 300):
        world.run(wait)
        job.delete_job()
        told = world.until(lambda: job.sync().told)
        assert told.exit_code == 7 and "use `rayhelm run --job`" in told.message

    assert (len(job.executions), job.status.log) == (1, None)


def test_a_one_off_that_was_deleted_untried_gets_its_try(world, cluster):
    cluster.edit(suspend=True)
    job = ChartJob(cluster, "demo-ray-job-a-1").create()
    says(job, "in the queue")
    job.delete_job()
    job.result()
    cluster.edit(suspend=None)

    assert world.until(lambda: job.sync().told, 120).state == "Succeeded"


@pytest.mark.parametrize(
    ("policy", "first_ends"), [("Forbid", "Succeeded"), ("Replace", "Stopped")]
)
def test_two_runs_of_an_entry_follow_its_policy(world, cluster, policy, first_ends):
    first = (
        ChartJob(cluster, "nightly-1").create("light 30 0", concurrencyPolicy=policy).wait_running()
    )

    second = ChartJob(cluster, "nightly-2").create(concurrencyPolicy=policy)

    assert (first.result().state, second.result().state) == (first_ends, "Succeeded")
    assert first.executions[0].ended < second.executions[0].began


def test_the_attempt_of_a_released_pod_is_adopted_and_its_timer_cancelled(world, cluster):
    world.operators[0].crash()
    job = ChartJob(cluster, "demo-ray-job-a-1").create("light 40 3", retries=1)
    theirs = {marks.RUN: job.name, marks.RUN_UID: job.job["metadata"]["uid"], marks.ATTEMPT: "2"}
    world.jobs.submit(
        cluster.session, "demo-ray-job-a-2", Submission("light 40 3", metadata=theirs)
    )
    timer = Submission("timer 130 0", metadata={marks.STOPS: "demo-ray-job-a-2"})
    world.jobs.submit(cluster.session, "demo-ray-job-a-2-timer-1", timer)

    world.start_operator(ray_runs=True)

    status = job.result()
    assert (status.exit_code, status.tries, len(job.executions)) == (3, 2, 1)
    assert world.jobs.all[1].record.is_over
    assert len(world.api.list("rayruns")) == 1


def test_a_job_that_ended_before_the_upgrade_gets_a_record_and_no_attempt(world, cluster):
    job = ChartJob(cluster, "demo-ray-job-a-1").create()
    job.end_job("Complete")

    assert (job.result().state, job.executions) == ("Succeeded", [])


def test_what_others_submit_is_recorded_once_and_can_be_stopped(world, cluster):
    world.jobs.submit(cluster.session, "raysubmit_Ab1", Submission(FOREVER))
    [record] = world.until(lambda: world.api.list("rayruns"), 5)
    run = Run(cluster, record["metadata"]["name"])
    world.until(lambda: run.status.log)

    run.stop()

    assert (run.result().state, run.status.attempts[0].id) == ("Stopped", "raysubmit_Ab1")
    world.restart_operator()
    world.run(60)
    assert (len(world.api.list("rayruns")), len(world.jobs.all)) == (1, 1)


def test_variables_reach_ray_but_not_the_record_and_go_with_the_run(world, cluster):
    run = Run(cluster, "r").create(variables={"KEY": "long and secret", "MODE": "test"})

    assert run.result().log == "r began with [$KEY] test [token]\ncode 0\n"
    assert run.executions[0].runtime_env["env_vars"]["KEY"] == "long and secret"
    assert not world.api.get("secrets", "team", "r-input")


def test_a_run_cannot_borrow_or_delete_a_secret_that_it_does_not_own(world, cluster):
    run = Run(cluster, "r").create(notes={marks.INPUT: "demo-ray-token"})

    assert Run(cluster, "next").create().result().state == "Succeeded"
    assert (run.result(400).reason, run.executions) == ("InputMissing", [])
    assert world.api.get("secrets", "team", "demo-ray-token")


@pytest.mark.parametrize(
    ("spec", "text"),
    [
        ({"cluster": "typo"}, "This namespace has no Ray cluster typo."),
        ({"entrypointResources": {"GPU": 1}}, "no pod that may start has any"),
        ({"retries": -1}, "spec.retries: Input should be greater than or equal to 0."),
        ({"runtimeEnv": {"working_dir": "gcs://gone.zip"}}, "has gone with the head that held it"),
        ({"runtimeEnv": {"refuse": 1}}, "Ray refused it."),
    ],
)
def test_bad_input_is_told_at_once_and_fails_the_run(world, cluster, spec, text):
    run = Run(cluster, "r").create(**spec)

    says(run, text, 3)

    assert (run.result().state, run.status.tries, run.executions) == ("Failed", 0, [])


def test_a_run_ends_with_a_heartbeat_that_falls_silent(world, cluster):
    tied = Run(cluster, "tied").create(FOREVER, notes={marks.HEARTBEAT: "20 1"}).wait_running()

    assert tied.result(40).reason == "Abandoned"


def test_history_is_pruned_by_count_and_by_age_also_when_the_cluster_is_gone(world, cluster):
    cluster.edit(history={"runs": 2, "days": 1})
    for name in "abc":
        Run(cluster, name).create().result()
    cluster.delete()

    world.run(200)
    assert [each["metadata"]["name"] for each in world.api.list("rayruns")] == ["b", "c"]
    world.run(23 * 3600)
    assert len(world.api.list("rayruns")) == 2
    world.run(2 * 3600)
    assert not world.api.list("rayruns")


def test_a_workers_cost_is_shared_by_the_processes_on_it_and_stays_within_the_bill(world, cluster):
    cluster.edit(podTypes=[CPU | {"CPU": 4, "maxWorkers": 1}])
    runs = {name: Run(cluster, name).create("light 150 0").wait_running() for name in "abc"}

    # Those with no job are a notebook's.
    tasks = [Task(Shape.of({"CPU": 1}), seconds=100, job=job) for job in ("a", "a", "b", "")]
    world.ray.submit(cluster.session, tasks)

    costs = {name: run.result(200).cost or 0 for name, run in runs.items()}
    assert costs == pytest.approx({"a": 50, "b": 25, "c": 0}, abs=2)
    [day] = days_until(cluster.status.bill, world.now)
    assert sum(costs.values()) < day.pod_types["cpu"][1]


def test_a_last_log_that_is_late_is_still_stored_after_the_gcs_was_silent(
    world, cluster, monkeypatch
):
    def not_yet(*_):
        raise DashboardError(500, "Ray's dashboard does not know the node yet.")

    Run(cluster, "other").create(FOREVER).wait_running()
    monkeypatch.setattr(world.jobs, "log", not_yet)
    run = Run(cluster, "r").create("light 1 7")
    world.until(lambda: run.status.is_final)
    world.unreachable_heads.add(cluster.head)
    world.run(3)
    world.unreachable_heads.clear()
    monkeypatch.undo()
    world.run(10)

    assert run.status.log.endswith("code 7\n")
