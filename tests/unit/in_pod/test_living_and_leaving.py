import time

import psutil
import pytest

LOGS = "own-temp-dir/logs"
ERROR = "[2027-01-01 00:00:00,000 C 7 7] no room"


def started_head(pod, **plan):
    pod.agent.listen()
    pod.start(head=True, **plan).wait((pod.home / "started").exists)
    return pod


def started_worker(pod, **plan):
    pod.start(**plan).wait_for("ray start")
    pod.wait(lambda: any(pod.home.glob("own-temp-dir/*_port_abc")))
    return pod


def test_a_head_has_started_only_when_its_agent_listens(pod):
    pod.start(head=True).wait_for("ray start")
    assert not (pod.home / "started").exists()
    pod.agent.listen()
    pod.wait((pod.home / "started").exists)


def test_a_start_command_may_return_before_ray_is_up(pod):
    started_worker(pod, start=["(sleep 0.3; ray start) &"])
    assert pod.is_running


def test_orphans_are_reaped(pod):
    orphan = started_worker(pod).find("default_worker.py")
    orphan.kill()
    pod.wait(lambda: not psutil.pid_exists(orphan.pid))


@pytest.mark.parametrize("name", ["raylet", "gcs_server"])
def test_the_pod_ends_with_rays_last_errors_from_any_temp_dir(pod, name):
    started_head(pod).write(f"{LOGS}/{name}.out", f"{ERROR}\n[2027-01-01 00:00:01,000 I 7 7] bye")

    pod.find(f"/{name}").kill()

    assert pod.exit_code() == 1
    assert pod.lines[-2:] == [ERROR, f"rayhelm: Ray's {name.replace('_', ' ')} has ended."]


def test_a_drained_node_ends_well_in_any_temp_dir(pod):
    started_worker(pod).write(f"{LOGS}/raylet.out", "The node is drained, continue to shut down")

    pod.find("/raylet").kill()

    assert (pod.exit_code(), pod.lines[-1]) == (0, "rayhelm: Ray has drained this node.")


def test_a_dashboard_starts_again_as_it_was_but_on_its_own_port_only(pod):
    old, module = started_head(pod).find("dashboard.py"), pod.find("JobHead")
    words = [*old.cmdline()[:-1], "--port-retries=0"]
    # The pipe on which the stand-in waits is not handed on.
    pod.write("ray/core/src/wait", "#!/bin/bash\necho again >&2; sleep 60")
    (pod.home / "ray/core/src/wait").replace(pod.home / "ray/core/src/python")

    old.kill()

    pod.wait(lambda: (pod.home / LOGS / "dashboard.err").read_text() == "again\n")
    new = pod.find("--port-retries=0")
    assert (new.cmdline()[1:], new.environ()) == (words, {"OWN": "a b"})
    assert new.cwd() == f"{pod.home}/own-temp-dir"
    pod.wait(lambda: not module.is_running())
    assert pod.lines[-1] == "Ray's dashboard has ended. It starts again in 1 s."
    new.kill()
    pod.wait_for("It starts again in 2 s.")


@pytest.mark.parametrize("end", ["raylet", "head"])
def test_a_deleted_worker_drains_until_its_raylet_or_its_head_ends(pod, end):
    started_worker(pod).supervisor.terminate()
    drain = pod.wait_for("ray drain-node")
    assert f"--address=127.0.0.1:{pod.gcs.getsockname()[1]} --node-id=abc" in drain
    assert drain.endswith("--deadline-remaining-seconds=30")
    pod.supervisor.terminate()

    pod.find("/raylet").kill() if end == "raylet" else pod.gcs.close()

    assert pod.exit_code() == 0
    assert pod.lines.count("rayhelm: draining") == 1


def test_old_ray_drains_by_the_id_in_its_log_while_its_start_still_runs(pod):
    pod.environment["IS_OLD"] = "1"
    pod.write(f"{LOGS}/raylet.out", "Raylet of id, 0f0f started. Raylet consists of")
    pod.start(start=["ray start; sleep 60"]).wait_for("ray start")

    pod.supervisor.terminate()

    assert "--node-id=0f0f " in pod.wait_for("ray drain-node")


def test_a_pod_that_is_deleted_during_its_setup_ends_at_once(pod):
    pod.start(setup=["echo busy; sleep 600"]).wait_for("busy")
    pod.supervisor.terminate()
    assert (pod.exit_code(), pod.lines) == (0, ["busy"])


@pytest.mark.parametrize("keeps_state", [False, True])
def test_a_serving_head_closes_websockets_and_stays_for_requests_unless_it_keeps_state(
    pod, keeps_state
):
    started_head(pod, hook_path="/hooks/ours.py", keeps_state=keeps_state)
    until = int(time.time()) + (600 if keeps_state else 2)
    pod.write("busy", f"{until}\n")

    pod.supervisor.terminate()

    assert pod.exit_code() == 0
    assert (time.time() < until) == keeps_state
    assert (pod.home / "busy.closing").exists()


@pytest.mark.parametrize(("grace_seconds", "closes"), [(300, False), (10, True)])
def test_a_draining_worker_keeps_websockets_until_the_last_call(pod, grace_seconds, closes):
    started_worker(pod, hook_path="/hooks/ours.py", grace_seconds=grace_seconds)
    closing = pod.home / "busy.closing"

    pod.supervisor.terminate()

    pod.wait_for("ray drain-node")
    assert pod.wait(closing.exists) if closes else not closing.exists()
    pod.gcs.close()
    assert pod.exit_code() == 0
    assert closing.exists()
