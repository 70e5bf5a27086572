"""One-offs under GitOps: a Job that a sync replaces, and a Job that the operator makes."""

import pytest

from rayhelm.api import run_marks as marks
from simulation.runs import ChartJob, UnreleasedJob

NAME, FOREVER = "demo-ray-job-a-1", "light 9999 0"


@pytest.fixture
def cluster(world):
    world.start_operator(ray_runs=True).runs.shortest_poll = 0.25
    return world.running_cluster({"name": "cpu", "CPU": 1, "maxWorkers": 2})


@pytest.mark.parametrize("gap", [0, 20, 120])
def test_a_run_goes_on_while_its_job_is_replaced(world, cluster, gap):
    job = ChartJob(cluster, NAME).create("light 60 7").wait_running()

    assert "Removed the Job" in job.make_way()[0]
    world.run(gap)
    told = world.until(lambda: job.sync().told, 120)

    assert (told.exit_code, len(job.executions)) == (7, 1)
    assert "earlier Job" not in told.message


def test_the_next_job_stops_the_run_as_the_first_would(world, cluster):
    job = ChartJob(cluster, NAME).create(FOREVER).wait_running()
    job.make_way()
    job.sync()
    world.until(lambda: marks.RECORD in job.job["metadata"]["annotations"])

    job.delete_job()

    assert job.result(10).reason == "JobDeleted"


def test_a_run_does_not_start_without_the_job_that_holds_its_files(world, cluster):
    cluster.edit(suspend=True)
    job = ChartJob(cluster, NAME).create()
    world.until(lambda: job.status.place)
    job.make_way()
    cluster.edit(suspend=None)

    world.run(120)
    assert (job.status.reason, job.executions) == ("AwaitingJob", [])
    assert world.until(lambda: job.sync().told, 120).state == "Succeeded"


def test_a_suspended_run_stays_so_between_its_jobs(world, cluster):
    job = ChartJob(cluster, NAME).create(FOREVER).wait_running()
    job.suspend()
    world.until(lambda: job.status.state == "Suspended")

    job.make_way()
    world.run(30)
    assert job.status.state == "Suspended"
    job.sync()
    world.run(30)
    assert (job.status.state, len(job.executions)) == ("Suspended", 1)


def test_a_job_that_alone_knows_its_result_is_kept(world, cluster):
    world.operators[0].crash()
    job = ChartJob(cluster, NAME).create()
    job.end_job("Complete")

    assert "Kept the outdated Job" in job.make_way()[0]
    world.start_operator(ray_runs=True)
    job.result()
    assert "Removed the Job" in job.make_way()[0]
    assert (world.until(lambda: job.sync().told).state, job.executions) == ("Succeeded", [])


def test_a_job_that_cannot_have_begun_needs_no_record(world, cluster):
    world.operators[0].crash()
    job = ChartJob(cluster, NAME).create()
    job.job["spec"]["template"]["metadata"]["annotations"] = {marks.POD_DIGEST: "old"}

    assert "Removed the Job" in job.make_way()[0]
    world.start_operator(ray_runs=True)
    assert (world.until(lambda: job.sync().told, 120).state, len(job.executions)) == (
        "Succeeded",
        1,
    )


def test_the_operator_makes_the_job_again_but_not_its_run(world, cluster):
    job = UnreleasedJob(cluster, NAME).create("light 1 7")
    assert world.until(lambda: job.told, 120).exit_code == 7
    [owner] = job.job["metadata"]["ownerReferences"]
    assert (owner["kind"], owner["name"], job.status.by) == ("ConfigMap", NAME, "release")

    job.delete_job()

    world.until(lambda: job.told and "earlier Job" in job.told.message, 30)
    assert (job.told.exit_code, len(job.executions)) == (7, 1)


def test_it_follows_a_change_of_suspend_in_the_values_and_leaves_a_users_own(world, cluster):
    job = UnreleasedJob(cluster, NAME).create(FOREVER).wait_running()

    job.suspend()
    world.until(lambda: job.status.state == "Suspended", 10)
    job.suspend(False)
    job.wait_running()
    ChartJob.suspend(job)

    world.run(60)
    assert (job.status.state, job.is_running) == ("Suspended", False)


def test_no_job_is_made_for_an_entry_whose_definition_has_gone(world, cluster):
    job = UnreleasedJob(cluster, NAME).create(FOREVER).wait_running()

    world.api.delete("configmaps", job.namespace, NAME)
    job.delete_job()

    assert job.result().reason == "JobDeleted"
    world.run(60)
    assert job.job is None
