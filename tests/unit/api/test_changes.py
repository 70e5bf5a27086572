"""What each key declares of its change is what the template hash does."""

import pytest

from rayhelm.api.changes import Effect, changes_of
from rayhelm.api.cluster import resolve
from rayhelm.api.fields import types_by_key
from rayhelm.api.model import ClusterSpec, PodSettings
from rayhelm.manifests import template_hash

OF_A_TYPE = {
    **dict.fromkeys(["cpu", "gpu", "num_cpu", "num_gpu", "min_workers", "max_workers"], 4),
    **dict.fromkeys(["spare_workers", "hosts", "cost", "priority", "idle_timeout_minutes"], 4),
    **dict.fromkeys(["topology_key", "queue", "image", "image_pull_secret"], "other"),
    **{key: {"a": "1"} for key in ["ray_resources", "node_selector", "env", "ray_labels"]},
    **{key: {"a": "1"} for key in ["labels", "annotations", "ray_start_params"]},
    **{key: ["a"] for key in ["image_pull_secrets", "setup_commands", "worker_setup_commands"]},
    "memory": "3Gi",
    "tolerations": [{"key": "a"}],
    "env_from": [{"secretRef": {"name": "a"}}],
    "volumes": [{"name": "a"}],
    "volume_mounts": [{"name": "a", "mountPath": "/a"}],
    "resources": {"limits": {"cpu": 3}},
    "pod_config": {"spec": {"hostname": "a"}},
}
OF_A_CLUSTER = {
    **dict.fromkeys(["max_workers", "upscaling_speed", "idle_timeout_minutes", "max_cost"], 4),
    **dict.fromkeys(["sleep_after_minutes", "join_timeout_minutes", "queue_timeout_minutes"], 4),
    **dict.fromkeys(["image", "image_pull_secret", "service_account_name"], "other"),
    **dict.fromkeys(["restricted", "usage_stats", "suspend", "tls"], True),
    **dict.fromkeys(["head_pod_type", "worker_default_pod_type"], "cpu"),
    **{key: ["a"] for key in ["head_start_ray_commands", "worker_start_ray_commands"]},
    "unschedulable_timeout_minutes": 4,
    "downsize": False,
    "image_pull_policy": "Never",
    "image_pull_secrets": ["a"],
    "schedules": {"day": {"from": "08:00", "to": "18:00"}},
    "head_service_ports": [{"name": "a", "port": 1}],
    "head_service": {"type": "NodePort"},
    "auth": {"enabled": False},
    "upgrade": {"deadlineMinutes": 4},
    "fault_tolerance": {"redis": {"address": "redis:6379"}},
    "max_concurrent_runs": 4,
    "history": {"days": 4},
    "storage": {"claim": "logs"},
    "packages": ["emoji"],
    "serving": {"service": "api"},
}


def hashes(of_type=None, of_cluster=None):
    def aliased(model, values):
        return {keys_by_name(model)[name]: value for name, value in (values or {}).items()}

    worker = {"name": "cpu", "hosts": 2, "maxWorkers": 2} | aliased(PodSettings, of_type)
    spec = ClusterSpec.model_validate({"podTypes": [worker]} | aliased(ClusterSpec, of_cluster))
    cluster = resolve("demo", spec)
    return [template_hash(cluster, each) for each in (cluster.head, cluster.workers["cpu"])]


def keys_by_name(model):
    return dict(zip(model.model_fields, types_by_key(model), strict=True))


@pytest.mark.parametrize("key", PodSettings.model_fields)
def test_a_types_key_replaces_its_pods_if_it_says_so(key):
    (head, worker), (new_head, new_worker) = hashes(), hashes(of_type={key: OF_A_TYPE[key]})

    assert new_head == head
    assert (new_worker != worker) == (changes_of(PodSettings)[key].effect is Effect.REPLACE_POD)


@pytest.mark.parametrize(
    "key", sorted(ClusterSpec.model_fields.keys() - {"pod_types", "pod_defaults"})
)
def test_a_clusters_key_replaces_what_it_says(key):
    before, after = hashes(), hashes(of_cluster={key: OF_A_CLUSTER[key]})
    effect = changes_of(ClusterSpec)[key].effect

    assert (after == before) == (effect in (Effect.NOTHING, Effect.PATCH))
    assert effect is not Effect.REPLACE_HEAD or after[0] != before[0]
