"""The post-delete hook: removes what a release left behind, also without owner references."""

import os
import sys
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from rayhelm.api import labels
from rayhelm.clients.kube import ApiError, Json, Kube, MissingRight, kinds, label
from rayhelm.errors import RayhelmError
from rayhelm.sdk.leftovers import (
    OPERATOR_LEASES,
    PART,
    Leftover,
    cluster_of_run,
    hook_release,
    list_runs,
    live_names,
    origin_of,
    remove,
    sweep_redis,
    wait_for_pods,
)
from rayhelm.sdk.owners import Owners
from rayhelm_hooks.self_removal import remove_after_its_end

# Argo CD starts the Job together with its RoleBinding, so the first calls may be refused.
_RETRY_SECONDS = 45.0
# A terminating operator may still renew its Lease for so long.
_TERMINATION_SECONDS = 35.0


class Cleanup:
    """`secrets` and `config_maps` are names to look for, because the hook may not list those.

    `clusters` are the release's, whose runs bear its label only once they have ended.
    """

    def __init__(
        self,
        kube: Kube,
        release: str,
        secrets: Sequence[str],
        config_maps: Sequence[str] = (),
        clusters: Sequence[str] = (),
    ) -> None:
        self._kube = kube
        self._namespace = kube.namespace
        self._release = release
        self._clusters = clusters
        self._named = [(kinds.SECRETS, name) for name in secrets]
        self._named += [(kinds.CONFIGMAPS, name) for name in config_maps]
        self._removed: dict[str, Leftover] = {}
        self._had_redis_keys = False

    def run(self, retry_seconds: float = _RETRY_SECONDS) -> None:
        deadline = time.monotonic() + retry_seconds
        while True:
            try:
                self._attempt()
                break
            except ApiError:
                if time.monotonic() >= deadline:
                    raise
                time.sleep(1)
        runs = Counter(x.origin for x in self._removed.values() if x.kind is kinds.RAYRUNS)
        for cluster, count in sorted(runs.items()):
            print(f"Removed {count} record(s) of runs on {cluster}")
        if not (self._removed or self._had_redis_keys):
            print(f"Release {self._release} left nothing to remove.")

    def _attempt(self) -> None:
        self._sweep()
        with ThreadPoolExecutor() as pool:  # each may take as long as a Lease lasts
            list(pool.map(self._remove_lease, OPERATOR_LEASES))
        # A terminating operator may have made another pod meanwhile.
        for cluster, why in sorted(self._sweep().items()):
            print(f"Kept cluster {cluster}: {why}.")
        for line in wait_for_pods(self._kube, self._removed.values()):
            print(line)
        self._sweep_redis()

    def _sweep(self) -> dict[str, str]:
        """Removes the release's leftovers, and returns the clusters that it spared, and why."""
        kube, namespace = self._kube, self._namespace
        # Not this very Job, and no record of keys in Redis, which must go before it.
        selector = f"{labels.RELEASE}={self._release},{PART}!=cleanup,!{labels.REDIS_KEYS_OF}"
        found = [
            (kind, obj)
            for kind in (kinds.JOBS, kinds.PODS, kinds.SERVICES)
            for obj in kube.list(kind, namespace, selector)
        ]
        for kind in (kinds.DISRUPTION_BUDGETS, kinds.NETWORK_POLICIES, kinds.VOLUME_CLAIMS):
            with suppress(MissingRight):  # only a release that can have such objects has the right
                found += [(kind, obj) for obj in kube.list(kind, namespace, selector)]
        with suppress(MissingRight):
            found += [(kinds.RAYRUNS, x) for x in list_runs(kube, namespace) if self._is_own(x)]
        for kind, name in self._named:
            named = kube.get(kind, namespace, name)
            if named and label(named, labels.RELEASE) == self._release:
                found.append((kind, named))
        owners = Owners.read(kube, namespace)
        live = live_names(owners, (obj for _, obj in found))
        own = (x for x in owners.members.values() if label(x, labels.RELEASE) == self._release)
        leftovers, spared = [], {}
        for kind, obj in [*((kinds.RAYCLUSTERS, member) for member in own), *found]:
            cluster = (cluster_of_run if kind is kinds.RAYRUNS else origin_of)(obj, owners)
            if cluster is not None and cluster in live:
                spared[cluster] = live[cluster]
            elif origin := cluster or hook_release(obj):
                leftovers.append(Leftover(kind, obj, origin))
        leftovers = [each for each in leftovers if each.metadata["uid"] not in self._removed]
        remove(kube, leftovers)
        for leftover in leftovers:
            self._record(leftover)
        return spared

    def _is_own(self, run: Json) -> bool:
        release = label(run, labels.RELEASE)
        return release == self._release if release else run["spec"]["cluster"] in self._clusters

    def _sweep_redis(self) -> None:
        selector = f"{labels.RELEASE}={self._release},{labels.REDIS_KEYS_OF}"
        records = self._kube.list(kinds.JOBS, self._namespace, selector)
        again = "To try again, run `rayhelm cleanup --yes`."
        for message, to_give_up in sweep_redis(self._kube, records):
            print(f"{message} {again} {to_give_up}" if to_give_up else message)
            self._had_redis_keys = True

    def _remove_lease(self, name: str) -> None:
        """An operator that ends in good order deletes its Lease; one that was killed cannot."""
        kube, namespace = self._kube, self._namespace
        began = changed = time.monotonic()
        version = None
        # The Lease says how long to wait: it lasts longer after an operator has met slow calls.
        while changed - began < _TERMINATION_SECONDS:
            lease = kube.get(kinds.LEASES, namespace, name)
            if lease is None or label(lease, labels.RELEASE) != self._release:
                return
            if lease["metadata"]["resourceVersion"] != version:
                if version is not None and live_names(Owners.read(kube, namespace), ()):
                    break
                version, changed = lease["metadata"]["resourceVersion"], time.monotonic()
            elif time.monotonic() - changed >= lease["spec"].get("leaseDurationSeconds", 0):
                if kube.delete(kinds.LEASES, namespace, name, resource_version=version):
                    self._record(Leftover(kinds.LEASES, lease, self._release))
                return
            time.sleep(0.25)
        print(f"Kept lease/{name}: the release's operator still renews it.")

    def _record(self, leftover: Leftover) -> None:
        self._removed[leftover.metadata["uid"]] = leftover
        if leftover.kind is not kinds.RAYRUNS:  # those are many, and are counted at the end
            print(f"Removed {leftover}\n", end="", flush=True)  # one write, as threads print


def main() -> int:
    release = os.environ["RAYHELM_RELEASE"]
    secrets, config_maps, clusters, own_code = (
        os.environ.get(f"RAYHELM_{each}", "").split()
        for each in ("SECRETS", "CONFIGMAPS", "CLUSTERS", "HOOK_CODE")
    )
    try:
        kube = Kube.connect()
        Cleanup(kube, release, secrets, config_maps, clusters).run()
    except RayhelmError as error:
        print(f"error: {error} Finish with `rayhelm cleanup`.")
        return 1
    # A failure would block the Application's deletion, though all else has gone.
    with suppress(ApiError):
        remove_after_its_end(kube, os.environ["RAYHELM_HOOK"], own_code)
    return 0


if __name__ == "__main__":
    sys.exit(main())
