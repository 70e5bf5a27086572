"""The logs of Serve's replicas, on a plain cluster where `serve.run` was called."""

import subprocess

import pytest

import rayhelm as api
from support.jobs import rayhelm
from support.serving import PATIENT_SERVE

pytestmark = pytest.mark.long

DEPLOY = """
from ray import serve

@serve.deployment
class Greeter:
    def __init__(self, word):
        print("first", word, sep="\\n", flush=True)

serve.run(Greeter.bind(WORD), name="greeter")
"""


def test_a_follower_takes_in_the_replica_that_replaces_another(namespace):
    head = {"memory": "4Gi", "rayResources": {"CPU": 2}, "env": PATIENT_SERVE}
    cluster = namespace.install({"podTypes": {"rayHeadType": head}}).cluster.wait_ready()
    handle = api.cluster(namespace=namespace.name)
    cluster.run(f"WORD = 'hello'{DEPLOY}", in_head=True)

    lines = handle.serve_logs("greeter", tail=1).splitlines()
    assert (len(lines), lines[-1].partition("] ")[2]) == (2, "hello")
    with pytest.raises(api.NotFound, match="It has: greeter, greeter/Greeter"):
        handle.serve_logs("greter")

    command = rayhelm(namespace, "logs", "--serve", "demo/greeter/Greeter", "--follow")
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as follower:
        try:
            old = next(line for line in follower.stdout if line.endswith("] hello\n"))
            cluster.run(f"WORD = 'hi'{DEPLOY}", in_head=True)
            new = next(line for line in follower.stdout if line.endswith(("] hello\n", "] hi\n")))
        finally:
            follower.terminate()
    assert (new.endswith("] hi\n"), new.split()[1] != old.split()[1]) == (True, True)
