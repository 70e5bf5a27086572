"""The GCS client against a stand-in server that speaks with the installed Ray's own messages."""

import asyncio
import contextlib
import json
import time

import grpc
import pytest
from google.protobuf.descriptor import FieldDescriptor
from ray.core.generated import autoscaler_pb2 as ray_pb
from ray.core.generated import gcs_service_pb2 as gcs_pb

from rayhelm.gcs import GcsClient, GcsError, GcsTokenRefused, RayNodeStatus, RayState, messages
from rayhelm.planner import Demand, Gang, LabelRule, Plan, Shape, plan
from support.planning import node_type, shape

POOL = ray_pb.DESCRIPTOR.pool
GROUP_ID = "a1" * 18


def ray_method(name):
    return POOL.FindServiceByName(messages.SERVICE_OF[name]).methods_by_name[name]


def assert_same_wire_format(ours, theirs):
    for field in ours.fields:
        other = theirs.fields_by_name[field.name]
        kind = FieldDescriptor.TYPE_INT32 if other.enum_type else other.type
        assert (field.number, field.type) == (other.number, kind), other.full_name
        assert field.is_repeated == other.is_repeated, other.full_name
        if field.message_type:
            assert_same_wire_format(field.message_type, other.message_type)


@pytest.mark.parametrize("name", messages.SERVICE_OF)
def test_our_messages_are_the_installed_rays(name):
    method = ray_method(name)
    assert_same_wire_format(messages.MESSAGES[f"{name}Request"].DESCRIPTOR, method.input_type)
    assert_same_wire_format(messages.MESSAGES[f"{name}Reply"].DESCRIPTOR, method.output_type)


def test_our_enums_are_the_installed_rays():
    assert {s.name: s.value for s in RayNodeStatus} == dict(ray_pb.NodeStatus.items()[1:])
    assert messages.DRAIN_NODE_REASON_IDLE_TERMINATION == ray_pb.DRAIN_NODE_REASON_IDLE_TERMINATION
    operators = POOL.FindEnumTypeByName("ray.rpc.LabelSelectorOperator").values_by_name
    for name in ("LABEL_OPERATOR_IN", "LABEL_OPERATOR_NOT_IN"):
        assert getattr(messages, name) == operators[name].number
    states = POOL.FindEnumTypeByName("ray.rpc.ActorTableData.ActorState").values_by_name
    for name in ("PENDING_CREATION", "RESTARTING"):
        assert getattr(messages, f"ACTOR_{name}") == states[name].number


class StandInGcs(grpc.GenericRpcHandler):
    """Answers each method with the given fields, or by the given coroutine function."""

    def __init__(self, replies):
        self.replies, self.requests = replies, {}

    def service(self, call):
        name = call.method.rpartition("/")[2]
        if name not in self.replies:
            return None
        module = ray_pb if hasattr(ray_pb, f"{name}Reply") else gcs_pb

        async def answer(data, context):
            self.requests[name] = getattr(module, f"{name}Request").FromString(data)
            self.metadata = dict(call.invocation_metadata)
            if callable(reply := self.replies[name]):
                return await reply(context)
            return getattr(module, f"{name}Reply")(**reply).SerializeToString()

        return grpc.unary_unary_rpc_method_handler(answer)


@contextlib.asynccontextmanager
async def serving(token=None, timeout=60, **replies):
    gcs = StandInGcs(replies)
    server = grpc.aio.server(handlers=[gcs])
    port = server.add_insecure_port("127.0.0.1:0")
    await server.start()
    client = GcsClient(f"127.0.0.1:{port}", token, timeout)
    try:
        yield client, gcs
    finally:
        await client.close()
        await server.stop(None)


def call(action, **options):
    """Return what `action(client)` gives, and the server that saw it."""

    async def main():
        async with serving(**options) as (client, gcs):
            return await action(client), gcs

    return asyncio.run(main())


def holding(**state):
    return {"cluster_resource_state": state}


def test_all_kinds_of_demand_are_read():
    one_cpu = {"resources_bundle": {"CPU": 1}}
    rule = {"label_key": "zone", "operator": 2, "label_values": ["b", "a"]}
    apart = {**one_cpu, "placement_constraints": [{"anti_affinity": {"label_name": "_PG_x"}}]}
    together = {**one_cpu, "placement_constraints": [{"affinity": {"label_name": "_PG_y"}}]}
    reply = holding(
        pending_resource_requests=[
            {"request": one_cpu, "count": 2},
            {"request": {**one_cpu, "label_selectors": [{}]}, "count": 3},
            {"request": {"label_selectors": [{"label_constraints": [rule]}, {}]}, "count": 1},
            {"request": {"resources_bundle": {f"CPU_group_0_{GROUP_ID}": 1}}, "count": 9},
            {"request": {"resources_bundle": {"GPU": 1}}, "count": 0},
        ],
        pending_gang_resource_requests=[
            {},
            {"details": "y:STRICT_PACK|PENDING", "requests": [together]},
            {
                "details": "x:STRICT_SPREAD|PENDING",
                "requests": [one_cpu],
                "bundle_selectors": [{"resource_requests": [apart, apart]}],
            },
        ],
        cluster_resource_constraints=[{"resource_requests": [{"request": one_cpu, "count": 4}]}],
    )
    state, gcs = call(GcsClient.state, GetClusterResourceState=reply)
    elsewhere = Shape.of({}, [[LabelRule("zone", ("a", "b"), negated=True)], []])
    assert state.demand == Demand(
        {shape(CPU=1): 5, elsewhere: 1},
        (
            Gang.placement_group("x", "STRICT_SPREAD", [shape(CPU=1)] * 2),
            Gang.placement_group("y", "STRICT_PACK", [shape(CPU=1)]),
        ),
        {shape(CPU=1): 4},
    )
    assert gcs.requests["GetClusterResourceState"].last_seen_cluster_resource_state_version == 0


def test_states_differ_by_what_happened_and_not_by_time():
    def reply(version, free, order=1):
        idle = {"node_id": b"\x01", "instance_id": "w", "status": 3, "idle_duration_ms": version}
        head = {
            "node_id": b"\x02",
            "node_state_version": version,
            "total_resources": {"node:__internal_head__": 1, "CPU": 2},
            "available_resources": {"CPU": free},
        }
        return holding(cluster_resource_state_version=version, node_states=[idle, head][::order])

    async def main():
        async with serving() as (client, gcs):
            states = []
            for each in (reply(500, 2), reply(2500, 2, order=-1), reply(2500, 1)):
                gcs.replies["GetClusterResourceState"] = each
                states.append(await client.state())
            return states

    first, later, busier = asyncio.run(main())
    assert first == later != busier
    assert [state.nodes[0].idle_seconds for state in (first, later)] == [0.5, 2.5]
    assert [(n.node_id, n.pod_name, n.is_head, n.status) for n in later.nodes] == [
        ("01", "w", False, RayNodeStatus.IDLE),
        ("02", "", True, RayNodeStatus.RUNNING),
    ]


def test_a_reply_above_the_usual_size_limit_is_read():
    nodes = [{"node_id": b"%04d" % n, "labels": {"pad": "x" * 1000}} for n in range(8000)]
    state, _ = call(GcsClient.state, GetClusterResourceState=holding(node_states=nodes))
    assert len(state.nodes) == 8000


def reported(demand, starting=(), failures=(), stored_version=0):
    result = plan([node_type("w", CPU=1)], [], demand, 0)
    _, gcs = call(
        lambda client: client.report(RayState(demand=demand), result, starting, failures),
        GetClusterStatus={"autoscaling_state": {"autoscaler_state_version": stored_version}},
        ReportAutoscalingState={},
    )
    return gcs.requests["ReportAutoscalingState"].autoscaling_state


def test_a_report_has_the_impossible_but_not_what_a_limit_holds():
    gang = Gang.placement_group("a", "STRICT_PACK", [shape(CPU=1)] * 3)
    demand = Demand({shape(CPU=1): 5, shape(CPU=2): 5}, (gang,), {shape(GPU=1): 2})
    report = reported(demand, [("pod", "w", "pulling")], [("w", "over quota", 12.5)])
    assert [r.resources_bundle for r in report.infeasible_resource_requests] == [
        {"CPU": 2},
        {"CPU": 3},
    ]
    assert len(report.infeasible_gang_resource_requests[0].requests) == 3
    assert report.infeasible_cluster_resource_constraints[0].resource_requests[0].count == 2
    assert report.pending_instances[0].instance_id == "pod"
    failure = report.failed_instance_requests[0]
    assert (failure.ray_node_type_name, failure.reason, failure.failed_ts) == (
        "w",
        "over quota",
        12,
    )


def test_a_wrong_label_is_not_reported_while_it_could_cancel_other_tasks():
    wrong = Shape.of({"CPU": 1}, [[LabelRule("zone", ("c",))]])
    assert reported(Demand({wrong: 1})).infeasible_resource_requests[0].label_selectors
    assert not reported(Demand({wrong: 1, shape(CPU=1): 1})).infeasible_resource_requests


def test_a_report_is_newer_than_one_from_an_operator_whose_clock_ran_ahead():
    ahead = int(time.time() + 86_400) * 1000
    assert reported(Demand(), stored_version=ahead).autoscaler_state_version > ahead


def test_the_configuration_counts_the_head_and_the_clusters_limit():
    head = {"ray_node_type_name": "h", "total_resources": {"node:__internal_head__": 1, "CPU": 1}}
    types = [node_type("a", 1, 2, CPU=4), node_type("b", 1, 9, least=1, CPU=0.5, GPU=1)]
    _, gcs = call(
        lambda client: client.report_config(types, 3),
        GetClusterResourceState=holding(node_states=[head]),
        ReportClusterConfig={},
    )
    config = gcs.requests["ReportClusterConfig"].cluster_config
    assert [(g.name, g.resources, g.min_count, g.max_count) for g in config.node_group_configs] == [
        ("a", {"CPU": 4}, 0, 2),
        ("b", {"CPU": 1, "GPU": 1}, 1, 3),
        ("h", {"CPU": 1}, 1, 1),
    ]
    assert config.max_resources == {"CPU": 10, "GPU": 3}


@pytest.mark.parametrize(
    ("stored", "expected"),
    [(b"", None), (json.dumps({"ray_version": "2", "python_version": "3"}).encode(), ("2", "3"))],
)
def test_versions(stored, expected):
    assert call(GcsClient.versions, InternalKVGet={"value": stored})[0] == expected


def test_a_refused_token_is_its_own_error_and_is_not_repeated():
    async def refuse(context):
        await context.abort(grpc.StatusCode.UNAUTHENTICATED, "s3cret is wrong")

    with pytest.raises(GcsTokenRefused) as refusal:
        call(GcsClient.state, token="s3cret", GetClusterResourceState=refuse)
    assert "s3cret" not in str(refusal.value)


def test_a_token_saved_with_a_newline_is_sent_without_it():
    _, gcs = call(GcsClient.state, token="s3cret\n", GetClusterResourceState={})
    assert gcs.metadata["authorization"] == "Bearer s3cret"


def test_silence_nonsense_and_a_closed_client_are_errors():
    async def hang(_):
        await asyncio.Event().wait()

    async def nonsense(_):
        return b"\xff"

    async def after_closing(client):
        await client.close()
        await client.report(RayState(), Plan(), [], [])

    with pytest.raises(GcsError, match="did not answer"):
        call(GcsClient.state, timeout=0.2, GetClusterResourceState=hang)
    with pytest.raises(GcsError):
        call(GcsClient.state, GetClusterResourceState=nonsense)
    with pytest.raises(GcsError, match="closed"):
        call(after_closing)
