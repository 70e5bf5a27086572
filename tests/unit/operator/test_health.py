"""The liveness probe fails when a loop is stuck."""

import urllib3

from rayhelm.operator.runtime.health import LOOP_STUCK_SECONDS, STEP_STUCK_SECONDS, Heartbeat, serve


def test_the_probe_fails_once_the_loop_or_one_clusters_step_is_stuck():
    now = [0.0]
    heartbeat = Heartbeat(lambda: now[0])
    server = serve(0, heartbeat)

    def probe():
        url = f"http://127.0.0.1:{server.server_port}/healthz"
        return urllib3.request("GET", url, retries=False)

    assert probe().status == 200
    now[0] += LOOP_STUCK_SECONDS + 1
    assert probe().status == 503
    heartbeat.beat(oldest_step=0)
    assert probe().status == 200
    now[0] = STEP_STUCK_SECONDS + 1
    heartbeat.beat(oldest_step=0)
    assert (probe().status, probe().reason) == (503, "a reconcile is stuck")
