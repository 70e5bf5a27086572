"""The commands against a real head that is about to sleep, or refuses the token."""

import pytest

from support.jobs import SMALL_PODS, Job, listed, rayhelm, save_requirements
from support.shell import run, wait_until

pytestmark = pytest.mark.long

REFUSED = "does not accept the token"
WAITS_FOR_A_GPU = "import ray; ray.get(ray.remote(num_gpus=1)(lambda: 1).remote())"
WAITS_FOR_A_FILE = "echo began; until test -e /tmp/more; do sleep 0.2; done; echo went on; sleep 99"
QUICK = ["sh", "-c", "sleep 3; echo done"]


def command(namespace, *words, **options):
    return run(*rayhelm(namespace, *words), check=False, **options)


def test_runs_are_found_before_a_sleep_and_during_it(namespace):
    cluster = namespace.install({"sleepAfterMinutes": 0.3}).cluster.wait_ready()

    def wait_for_the_notice():
        wait_until(lambda: cluster.status()["sleep"].get("waker"), "the Service to turn")

    first = command(namespace, "run", "--detach", "--", "echo", "first").stdout.strip()
    wait_for_the_notice()
    head = cluster.status()["head"]["pod"]
    assert "first" in command(namespace, "logs", first).stdout.splitlines()
    assert "about to sleep" in command(namespace, "status").stdout
    assert head in command(namespace, "run", "--", "hostname").stdout

    wait_until(lambda: cluster.status()["phase"] == "Sleeping", "sleep")
    kept = command(namespace, "logs", first)
    assert (kept.returncode, "is asleep" in kept.stderr) == (0, True)
    assert "first" in kept.stdout.splitlines()
    assert listed(namespace)[first]["state"] == "Succeeded"
    assert cluster.status()["phase"] == "Sleeping"
    assert "again" in command(namespace, "run", "--", "echo", "again").stdout.splitlines()


def test_packages_waits_and_then_a_changed_token(namespace, tmp_path):
    jobs = {
        "early": {"entrypoint": WAITS_FOR_A_FILE},
        "pip": {
            "entrypoint": "true",
            "files": {"r.txt": "--no-index\npyyaml\n"},
            "runtimeEnv": {"pip": ["-r r.txt"]},
        },
    }
    head_type = {"podTypes": {"rayHeadType": {"memory": "3Gi"}}}
    cluster = namespace.install(SMALL_PODS, head_type, {"jobs": jobs}).cluster.wait_ready()
    early = Job(namespace, "early")
    early.wait_for("began")
    assert Job(namespace, "pip").result()[0] == "Complete"

    for word in ("old", "new"):
        save_requirements(tmp_path, word)
        flags = ["--working-dir=.", "--pip=-r requirements.txt"]
        done = command(namespace, "run", *flags, "--", "python", "-m", "greeting", cwd=tmp_path)
        assert word in done.stdout.splitlines(), done.stderr
    failed = command(namespace, "run", "--pip=--no-index", "--pip=absent", "--", "true").stderr
    assert ("No matching distribution" in failed, "Traceback" in failed) == (True, False), failed

    waiter = command(namespace, "run", "--detach", "--", "python", "-c", WAITS_FOR_A_GPU)
    waiter = waiter.stdout.strip()
    wait_until(lambda: cluster.status().get("waiting"), "its demand")
    assert "GPU" not in command(namespace, "run", "--name=quick", "--", *QUICK).stderr

    # Or it would replace the head.
    namespace.kubectl("scale", "deployment", "--all", "--replicas=0")
    wait_until(
        lambda: not namespace.list("pods", "app.kubernetes.io/component=operator"), "its end"
    )
    namespace.kubectl("patch", "secret", "demo-ray-token", '--patch={"stringData":{"token":"b"}}')
    kept = command(namespace, "logs", "quick")
    assert (kept.returncode, REFUSED in kept.stderr, "done" in kept.stdout) == (0, True, True)
    assert listed(namespace)[waiter]["state"] == "Running"
    late = command(namespace, "run", "--timeout=2", "--", "true")
    assert (late.returncode, "It had not begun" in late.stderr) == (1, True), late.stderr

    pod = early.pods()[0]["metadata"]["name"]
    namespace.kubectl("annotate", "pod", pod, "sync=now")
    wait_until(lambda: namespace.exec(pod, "cat", "/etc/rayhelm/token/token").stdout == "b", "sync")
    namespace.exec(cluster.status()["head"]["pod"], "touch", "/tmp/more")
    early.wait_for("went on")
