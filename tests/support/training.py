"""Training on a group of two hosts, which reach each other by name."""

from rayhelm.api import labels
from support.pods import name_of
from support.shell import wait_until

TRAIN = {"hosts": 2, "maxWorkers": 2, "topologyKey": "kubernetes.io/hostname"}
SPREAD = "strategy='STRICT_SPREAD'"
IN_ONE_GROUP = (
    "topology_strategy={'ray.io/node-id': 'STRICT_SPREAD', 'cluster.ray.io/group': 'STRICT_PACK'}"
)
# In each step every host tells each other one its name, which it dials by theirs.
PROGRAM = """
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

@ray.remote
def exchange():
    peers = os.environ["RAYHELM_PEERS"].split(",")
    del peers[int(os.environ["RAYHELM_HOST_INDEX"])]
    with socket.create_server(("", 29500)) as server:
        for peer in peers:
            while True:
                try:
                    with socket.create_connection((peer, 29500), timeout=2) as connection:
                        connection.sendall(socket.gethostname().encode())
                    break
                except OSError:
                    time.sleep(0.2)
        heard = [server.accept()[0].recv(100).decode() for _ in peers]
    group = ray.get_runtime_context().get_node_labels()["cluster.ray.io/group"]
    return socket.gethostname(), heard, group

group = ray.util.placement_group([{{"CPU": 1}}] * 2, {placement})

def step():
    bundles = (PlacementGroupSchedulingStrategy(group, index) for index in range(2))
    return sorted(ray.get([exchange.options(scheduling_strategy=x).remote() for x in bundles]))

result = [step()]
print("stepped")
input()
result.append(step())
"""


def group_of(pods):
    (group,) = {pod["metadata"]["labels"][labels.HOST_GROUP] for pod in pods}
    return group


def wait_replacement(cluster, old):
    def is_replaced():
        pods = cluster.workers()
        return len(pods) == 2 and not {*map(name_of, pods)} & {*map(name_of, old)} and pods

    return wait_until(is_replaced, "a new group in place of the old")


def steps_on(*groups):
    return [[["train-0-0", ["train-0-1"], x], ["train-0-1", ["train-0-0"], x]] for x in groups]
