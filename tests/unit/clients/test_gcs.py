"""The GCS client against a stand-in server that speaks with the installed Ray's own messages."""

import asyncio
import contextlib
import inspect
import json
import time
from collections import Counter

import grpc
import pytest
from ray.core.generated import autoscaler_pb2 as ray_pb
from ray.core.generated import gcs_service_pb2 as gcs_pb
from ray.core.generated import node_manager_pb2 as raylet_pb

from rayhelm.clients.gcs import (
    GcsClient,
    GcsError,
    GcsTokenRefused,
    Owned,
    RayletUnreachable,
    RayNodeStatus,
    RayState,
    raylet,
    rpc,
)
from rayhelm.clients.gcs import messages_pb2 as pb
from rayhelm.planner import Demand, Gang, LabelRule, Plan, Shape, plan
from support.planning import node_type, shape

POOL = ray_pb.DESCRIPTOR.pool
GROUP_ID = "a1" * 18
METHODS = {each.name: each for each in vars(rpc).values() if isinstance(each, rpc.Method)}


def assert_same_wire_format(ours, theirs):
    for field in ours.fields:
        other = theirs.fields_by_name[field.name]
        assert (field.number, field.is_repeated) == (other.number, other.is_repeated), (
            other.full_name
        )
        if field.name == "core_workers_stats":  # Left encoded.
            assert_same_wire_format(pb.CoreWorkerStats.DESCRIPTOR, other.message_type)
            continue
        assert field.type == other.type, other.full_name
        if field.message_type:
            assert_same_wire_format(field.message_type, other.message_type)
        for value in field.enum_type.values if field.enum_type else ():
            assert value.number == other.enum_type.values_by_name[value.name].number, value.name


@pytest.mark.parametrize("name", METHODS)
def test_our_messages_are_the_installed_rays(name):
    ours = METHODS[name]
    theirs = POOL.FindServiceByName(ours.service).methods_by_name[name]
    assert_same_wire_format(ours.request.DESCRIPTOR, theirs.input_type)
    assert_same_wire_format(ours.reply.DESCRIPTOR, theirs.output_type)


def test_our_node_statuses_are_the_installed_rays():
    assert {s.name: s.value for s in RayNodeStatus} == dict(ray_pb.NodeStatus.items()[1:])


def test_the_generated_code_asks_for_no_protobuf_version():
    assert "runtime_version" not in inspect.getsource(pb)


class StandInGcs(grpc.GenericRpcHandler):
    """Answers each method with the given fields, or by the given coroutine function."""

    def __init__(self, replies):
        self.replies, self.requests, self.calls = replies, {}, Counter()

    def service(self, call):
        name = call.method.rpartition("/")[2]
        if name not in self.replies:
            return None
        module = next(m for m in (ray_pb, gcs_pb, raylet_pb) if hasattr(m, f"{name}Reply"))

        async def answer(data, context):
            self.requests[name] = getattr(module, f"{name}Request").FromString(data)
            self.calls[name] += 1
            self.metadata = dict(call.invocation_metadata)
            if callable(reply := self.replies[name]):
                return await reply(context, self.requests[name])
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


async def hang(*_):
    await asyncio.Event().wait()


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


def test_a_placement_groups_locality_is_read_with_the_domain_that_it_already_has():
    pinned = {"label_key": "rack", "operator": 1, "label_values": ["r1"]}
    locality = {
        "locality_constraint": {"label_name": "rack"},
        "label_selector": {"label_constraints": [pinned]},
    }
    option = {
        "resource_requests": [{"resources_bundle": {"CPU": 1}}],
        "locality_requirement": locality,
    }
    reply = holding(pending_gang_resource_requests=[{"bundle_selectors": [option]}])

    state, _ = call(GcsClient.state, GetClusterResourceState=reply)

    in_rack = Shape.of({"CPU": 1}, [[LabelRule("rack", ("r1",))]])
    assert state.demand.gangs == (Gang.of([in_rack], locality="rack"),)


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
    async def refuse(context, _):
        await context.abort(grpc.StatusCode.UNAUTHENTICATED, "s3cret is wrong")

    with pytest.raises(GcsTokenRefused) as refusal:
        call(GcsClient.state, token="s3cret", GetClusterResourceState=refuse)
    assert "s3cret" not in str(refusal.value)


def test_a_token_saved_with_a_newline_is_sent_without_it():
    _, gcs = call(GcsClient.state, token="s3cret\n", GetClusterResourceState={})
    assert gcs.metadata["authorization"] == "Bearer s3cret"


def test_silence_nonsense_and_a_closed_client_are_errors():
    async def nonsense(*_):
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


A, B = b"\x0a", b"\x0b"


def registered(node_id, client, **fields):
    """A node whose raylet is the stand-in server too."""
    host, _, port = client.address.partition(":")
    place = {"node_manager_address": host, "node_manager_port": int(port)}
    return {"node_id": node_id, **place, **fields}


def with_raylet(action, workers, **replies):
    async def main():
        stats = workers if callable(workers) else {"core_workers_stats": workers}
        async with serving(token="s3cret", GetNodeStats=stats, **replies) as (client, gcs):
            nodes = [registered(A, client), registered(B, client, state="DEAD")]
            gcs.replies.setdefault("GetAllNodeInfo", {"node_info_list": nodes})
            gcs.replies.setdefault("GetAllJobInfo", {"job_info_list": [{"is_dead": False}]})
            gcs.replies.setdefault("GetAllActorInfo", {})
            return await action(client), gcs

    return asyncio.run(main())


def owned_on_a(client):
    return client.owned_on(A.hex())


def process(objects=0, actors=0):
    return {"worker_id": b"w", "num_owned_objects": objects, "num_owned_actors": actors}


def sending(*entries):
    async def answer(*_):
        return pb.GetNodeStatsReply(core_workers_stats=entries).SerializeToString()

    return answer


def test_what_a_nodes_processes_own_is_added_up():
    owned, gcs = with_raylet(owned_on_a, [process(2), {}, process(), process(1)])
    assert owned == Owned(objects=3, actors=0)
    assert gcs.metadata["authorization"] == "Bearer s3cret"
    assert [bool(each) for each in (Owned(0, 0), Owned(1, 0), Owned(0, 1))] == [False, True, True]


def test_the_numbering_before_ray_2_50_is_read_and_an_unknown_one_is_not_guessed_at():
    # From Ray 2.10's class: a Java worker, whose language is where num_owned_actors now is.
    java = bytes.fromhex("7802a2010177a80101c80103")
    assert with_raylet(owned_on_a, sending(java))[0] == Owned(objects=3, actors=0)
    with pytest.raises(RayletUnreachable, match="does not know"):
        with_raylet(owned_on_a, sending(bytes.fromhex("a00107")))


def test_only_living_actors_that_would_die_with_the_node_count():
    def actor(name, state, owner=A, **fields):
        return {"actor_id": name, "state": state, "owner_address": {"node_id": owner}, **fields}

    table = [
        actor(b"unready", 0),
        actor(b"pending", 1),
        actor(b"alive", 2),
        actor(b"restarting", 3),
        actor(b"dead", 4),
        actor(b"detached", 2, is_detached=True),
        actor(b"another's", 2, owner=B),
    ]

    async def by_state(_, request):
        wanted = request.filters
        rows = [r for r in table if not wanted.HasField("state") or r["state"] == wanted.state]
        return gcs_pb.GetAllActorInfoReply(actor_table_data=rows).SerializeToString()

    owned, _ = with_raylet(owned_on_a, [process(actors=5)], GetAllActorInfo=by_state)
    assert owned == Owned(objects=0, actors=4)


def test_a_dead_or_forgotten_node_owns_nothing_whoever_has_its_address():
    async def both(client):
        return [await client.owned_on(node) for node in (B.hex(), "ff")]

    assert with_raylet(both, [process(1)])[0] == [Owned(0, 0)] * 2


ONE_OF_EACH_LISTING = {"GetAllActorInfo": 3, "GetAllJobInfo": 1, "GetAllNodeInfo": 1}


def test_many_nodes_share_one_listing():
    async def many(client):
        for _ in range(2):
            await asyncio.gather(*(owned_on_a(client) for _ in range(16)))

    _, gcs = with_raylet(many, [process()])
    assert gcs.calls == {**ONE_OF_EACH_LISTING, "GetNodeStats": 32}


ENDED_JOB = {"job_info_list": [{"is_dead": True}]}


def test_no_raylet_is_asked_without_a_driver_or_an_actor_but_again_once_there_is_one(monkeypatch):
    monkeypatch.setattr("rayhelm.clients.gcs.client._NO_DRIVER_SECONDS", 0)
    jobs = iter([[{"is_dead": True}], [{"is_dead": True}, {"is_dead": False}]])

    async def next_jobs(*_):
        return gcs_pb.GetAllJobInfoReply(job_info_list=next(jobs)).SerializeToString()

    async def twice(client):
        return [await owned_on_a(client) for _ in range(2)]

    owned, gcs = with_raylet(twice, [process(1)], GetAllJobInfo=next_jobs)
    assert owned == [Owned(0, 0), Owned(1, 0)]
    assert gcs.calls["GetNodeStats"] == 1


@pytest.mark.parametrize("state", ["PENDING_CREATION", "ALIVE", "RESTARTING"])
def test_an_actor_that_outlives_its_driver_may_have_left_owners(state):
    async def by_state(_, request):
        row = gcs_pb.GetAllActorInfoReply(actor_table_data=[{"state": state}])
        return row.SerializeToString() * (row.actor_table_data[0].state == request.filters.state)

    replies = {"GetAllJobInfo": ENDED_JOB, "GetAllActorInfo": by_state}
    assert with_raylet(owned_on_a, [process(1)], **replies)[0] == Owned(1, 0)


@pytest.mark.parametrize("jobs", [hang, {"status": {"code": 5}}])
def test_the_raylet_is_asked_when_the_drivers_are_not_known(jobs, monkeypatch):
    async def count_references(*_):
        return Owned(1, 0)

    monkeypatch.setattr(raylet, "TIMEOUT_SECONDS", 0.1)
    monkeypatch.setattr(raylet, "count_references", count_references)
    assert with_raylet(owned_on_a, [], GetAllJobInfo=jobs)[0] == Owned(1, 0)


def test_a_raylets_fault_is_told_from_the_gcss(monkeypatch):
    async def refuse(context, _):
        await context.abort(grpc.StatusCode.UNAUTHENTICATED, "s3cret is wrong")

    async def many(client):
        return await asyncio.gather(*(owned_on_a(client) for _ in range(4)), return_exceptions=True)

    with pytest.raises(RayletUnreachable, match=r"the raylet at \S+ refused the token$"):
        with_raylet(owned_on_a, refuse)
    errors, gcs = with_raylet(many, [], GetAllNodeInfo={"status": {"code": 5}})
    assert [type(error) for error in errors] == [GcsError] * 4
    assert gcs.calls == ONE_OF_EACH_LISTING
    monkeypatch.setattr(raylet, "TIMEOUT_SECONDS", 0.2)
    with pytest.raises(RayletUnreachable, match="did not answer"):
        with_raylet(owned_on_a, hang)


@pytest.mark.parametrize(
    ("state", "reason", "expected"),
    [
        ("DEAD", "AUTOSCALER_DRAIN_IDLE", True),
        ("DEAD", "AUTOSCALER_DRAIN_PREEMPTED", False),
        ("DEAD", "UNEXPECTED_TERMINATION", False),
        ("ALIVE", "AUTOSCALER_DRAIN_IDLE", False),
    ],
)
def test_a_death_is_read_anew_for_a_node_last_seen_alive(state, reason, expected):
    async def main():
        async with serving(GetAllNodeInfo={"node_info_list": [{"node_id": A}]}) as (client, gcs):
            assert not await client.was_drained(A.hex())
            later = {"node_id": A, "state": state, "death_info": {"reason": reason}}
            gcs.replies["GetAllNodeInfo"] = {"node_info_list": [later]}
            return await client.was_drained(A.hex()), await client.was_drained("ff")

    assert asyncio.run(main()) == (expected, False)
