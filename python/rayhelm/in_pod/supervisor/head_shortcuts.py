"""The shortcut that only a head takes, and only with the default start command."""

from rayhelm.in_pod.supervisor.shortcuts import QUICK_COMMAND

TESTED_ON = ("2.61.0",)

# Ray starts the raylet once the dashboard is up, though neither needs the other. Here the raylet
# goes first, and the command still ends only when both run. Ray would also sleep for a second if
# the raylet had not registered at its first look.
_RAYLET_FIRST = f"""
if ray.__version__ in {TESTED_ON}:
    import time
    from ray._private import node, services
    start_dashboard, get_node, command = node.Node.start_api_server, services.get_node, main
    postponed = []

    def get_registered_node(address, node_id):
        gcs, deadline = ray._raylet.GcsClient(address), time.monotonic() + 2
        wanted = ray.NodeID.from_hex(node_id)
        while wanted not in gcs.get_all_node_info() and time.monotonic() < deadline:
            time.sleep(0.02)
        return get_node(address, node_id)

    def main():
        try:
            command()
        except SystemExit as end:
            if end.code:
                raise
        for head, options in postponed:
            start_dashboard(head, **options)

    services.get_node = get_registered_node
    node.Node.start_api_server = lambda head, **options: postponed.append((head, options))
"""
QUICK_HEAD_START = f"further_shortcuts = {_RAYLET_FIRST!r}{QUICK_COMMAND}"
