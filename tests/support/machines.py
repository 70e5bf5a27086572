"""The local cluster's nodes for one test: three that may fail, and any other for its clients."""

from rayhelm_ci.nodes import Node, all_nodes, only_on
from support.pods import is_leaving, name_of
from support.shell import kubectl_json, wait_until


class Machines:
    """On leaving a `with` block, all are on, connected and open again."""

    def __init__(self):
        nodes = all_nodes()
        assert len(nodes) >= 3, "This needs `ci/cluster up --nodes 3`, or 4 for a load."
        self.mortal, self._others = nodes[:3], nodes[3:]
        self._cures = {}

    def __enter__(self):
        self.open_only(*self.mortal)
        return self

    def __exit__(self, *_):
        self.bring_back()
        only_on(*all_nodes())

    @property
    def steady(self):
        """The name of one that never fails, and takes only pods that name it."""
        assert self._others, "This needs `ci/cluster up --nodes 4`."
        return self._others[0].name

    def open_only(self, *nodes):
        only_on(*nodes)

    def of(self, pod):
        return Node(pod["spec"]["nodeName"])

    def power_off(self, node):
        self._cures[node] = node.power_on
        node.power_off()

    def cut_off(self, node, only_port=None):
        self._cures[node] = lambda: node.reconnect(only_port)
        node.cut_off(only_port)

    def bring_back(self):
        cures, self._cures = self._cures, {}
        for cure in cures.values():
            cure()
        for node in cures:
            wait_until(lambda node=node: not is_tainted(node), f"{node.name} to be back")

    def wait_marked(self, node):
        wait_until(lambda: not node.is_ready(), f"Kubernetes to miss {node.name}")


def is_tainted(node):
    taints = kubectl_json("get", "node", node.name)["spec"].get("taints", [])
    return not node.is_ready() or any(each["effect"] == "NoExecute" for each in taints)


def operator_pod(namespace):
    pods = namespace.list("pods", "app.kubernetes.io/component=operator")
    return next((pod for pod in pods if not is_leaving(pod)), None)


def move_operator(machines, namespace, node):
    """Leaves only that node open."""
    machines.open_only(node)
    namespace.kubectl("delete", "pod", name_of(operator_pod(namespace)))

    def holder():
        lease = namespace.get("leases", "rayhelm-operator")
        return lease and lease["spec"]["holderIdentity"]

    new = wait_until(lambda: operator_pod(namespace), "a new operator")
    wait_until(lambda: name_of(new) in (holder() or ""), "it to lead")


def processes_on(node, text):
    return [line for line in node.run("ps", "-eww", "-o", "args").splitlines() if text in line]


def wait_no_strays(machines, cluster):
    """Until each Ray process on any node belongs to a pod that the cluster counts on."""

    def agree():
        pods = [*cluster.pods("head"), *cluster.workers()]
        raylets = sum(len(processes_on(node, "/raylet/raylet ")) for node in machines.mortal)
        is_settled = not any(map(is_leaving, cluster.namespace.list("pods")))
        rates = cluster.status()["bill"]["rates"]
        return is_settled and raylets == len(pods) == sum(rate["pods"] for rate in rates)

    wait_until(agree, "the pods, the processes and the bill to agree", interval=1)
