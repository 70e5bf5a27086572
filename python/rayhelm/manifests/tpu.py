"""The variables that the TPU runtime and Ray read, which a webhook sets for KubeRay's pods."""

from rayhelm.api.cluster import Cluster, ResolvedType
from rayhelm.api.merge import Json
from rayhelm.manifests.group import Host
from rayhelm.manifests.parts import from_field

_PROCESS_PORT, _MEGASCALE_PORT, _DEVICE_PLUGIN_PORT = 8471, 8081, 2112
_NODE_IP = "TPU_DEVICE_PLUGIN_HOST_IP"


def tpu_variables(cluster: Cluster, pod_type: ResolvedType, host: Host | None) -> list[Json]:
    """With the name, the id, the type and the topology here, Ray asks no metadata server."""
    if not pod_type.tpu_chips:
        return []
    own = {variable["name"] for variable in pod_type.container.get("env", [])}
    texts = {
        "TPU_NAME": host.group if host else "$(RAY_CLOUD_INSTANCE_ID)",
        "TPU_WORKER_ID": str(host.index if host else 0),
    }
    found = pod_type.tpu_slice
    is_v7x = found is not None and found.generation == "v7x"
    if found:
        # Google's own spelling of that generation.
        texts["TPU_ACCELERATOR_TYPE"] = found.pod_type.replace("v7x", "tpu7x")
        texts["TPU_TOPOLOGY"] = found.topology
    if host:
        peers = host.peers(cluster, pod_type)
        texts["TPU_WORKER_HOSTNAMES"] = ",".join(peers)
        if is_v7x:
            texts["TPU_PROCESS_ADDRESSES"] = ",".join(f"{peer}:{_PROCESS_PORT}" for peer in peers)
            texts["TPU_PROCESS_PORT"] = str(_PROCESS_PORT)
        if "MEGASCALE_NUM_SLICES" in own:
            first = Host(host.group, 0, 0).peers(cluster, pod_type)[0]
            texts["MEGASCALE_SLICE_ID"] = str(host.group_index)
            texts["MEGASCALE_COORDINATOR_ADDRESS"] = first + f":{_MEGASCALE_PORT}" * is_v7x
            texts["MEGASCALE_PORT"] = str(_MEGASCALE_PORT)
    return [
        *({"name": name, "value": value} for name, value in texts.items()),
        from_field(_NODE_IP, "status.hostIP"),
        {"name": "TPU_DEVICE_PLUGIN_ADDR", "value": f"$({_NODE_IP}):{_DEVICE_PLUGIN_PORT}"},
    ]
