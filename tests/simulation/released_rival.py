"""A STAND-IN for the released operator: its own Lease code, from git history, and no reconcile.

Whatever another operator writes in the namespace while this holds the Lease breaks a rule.
"""

import functools
from types import SimpleNamespace

from rayhelm.api import labels
from rayhelm.clients.kube import Kube
from rayhelm_ci.common import ROOT, run
from rayhelm_ci.released import COMMIT
from simulation.network import Transport
from simulation.process import Fate


@functools.cache
def _source():
    return run("git", "show", f"{COMMIT}:python/rayhelm/kube/lease.py", cwd=ROOT)


class ReleasedRival:
    sockets_closed = None

    def __init__(self, world, namespace, seconds):
        """It campaigns for that long, and then stops cleanly."""
        self.world, self.identity = world, f"released-{world.now}"
        self.has_led = self.has_stopped = False
        module = {}
        exec(_source(), module)
        module["time"] = SimpleNamespace(monotonic=world.loop.time)
        place = namespace, labels.OPERATOR_LEASE
        self._lease = module["Lease"](Kube(Transport(self)), *place, self.identity, {})
        self._namespace = namespace
        world.loop.start_thread(functools.partial(self._run, world.now + seconds))

    def fate_of(self, _call):
        return Fate()

    def _run(self, end):
        while self.world.now < end:
            self.has_led |= self._lease.renew()
            for _ in range(6 if self._lease.held else 2):
                leader = self.world.leader(self._namespace)
                if self._lease.held and leader != self.identity:
                    self.world.checks.broken(f"{leader} took the released operator's Lease")
                self.world.loop.block(0.5)
        self._lease.release()
        self.has_stopped = True
