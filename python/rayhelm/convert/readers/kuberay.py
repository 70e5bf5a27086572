"""KubeRay's `ray.io` RayCluster."""

import shlex

from rayhelm.api.commands import ray_start_flags
from rayhelm.api.model import DEFAULT_HEAD_TYPE
from rayhelm.api.release import ClusterValues
from rayhelm.convert.draft import Draft, KubeRayOrigin, pod_spec, ray_container
from rayhelm.convert.fields import Fields
from rayhelm.convert.kuberay_labels import HEAD_GROUP
from rayhelm.convert.kuberay_rocksdb import read_rocksdb
from rayhelm.convert.kuberay_script import MOST, OVERWRITE, TOKEN_KEY
from rayhelm.convert.kueue import read_queues
from rayhelm.convert.readers.known_keys import move_known
from rayhelm.convert.readers.kuberay_carried import rejoin, take_carried
from rayhelm.convert.readers.kuberay_network import read_network_policy
from rayhelm.convert.readers.kuberay_pod import free_pod, has_autoscaler, read_redis_password
from rayhelm.convert.readers.kuberay_start import read_start, start_from_params
from rayhelm.convert.readers.pod_types import add_pod_type, note_missing_size
from rayhelm.convert.readers.services import add_service_port, read_head_service
from rayhelm.convert.start_commands import HEAD_KEY, WORKER_KEY

_DEFAULT_IDLE_SECONDS = 60


def read_kuberay_spec(
    spec: Fields, metadata: Fields, *, is_generated: bool = False, from_chart: bool = False
) -> Draft:
    origin = KubeRayOrigin(metadata.get("name"), is_generated=is_generated, from_chart=from_chart)
    draft = Draft(spec.blank(), metadata, kuberay=origin)
    values, carried = draft.values, take_carried(metadata)
    spec.drop("rayVersion", "Left out: the image says which Ray it is.")
    spec.move("suspend", values)
    spec.section("tlsOptions").omit_defaults({"enabled": False})
    spec.section("tlsOptions").move("enabled", values, "tls")
    _read_auth(spec.section("authOptions"), values)
    redis = spec.section("gcsFaultToleranceOptions")
    _read_redis(redis, values)
    read_network_policy(spec, values)
    annotations = metadata.section("annotations")
    _hand_down_overwrite(spec, annotations)
    orders = (key for key in annotations if key.startswith("ray.io/"))
    annotations.drop_all(orders, "Left out: it is an order to KubeRay.")
    group = spec.section("headGroupSpec")
    group.omit("replicas", "groupName")
    head = _pod_type(group)
    values["headPodType"] = carried.section("head").get("name", DEFAULT_HEAD_TYPE)
    add_pod_type(values, draft.head_type, head)
    origin.types[HEAD_GROUP] = draft.head_type
    _read_redis_user(redis, group, head, values)
    autoscales = spec.take_flag("enableInTreeAutoscaling") or has_autoscaler(head)
    _read_service(spec, group, head, values)
    free_pod(head, values)
    commands = read_start(group, head, carried.section("head"), is_head=True, gcs_port="")
    flags = ray_start_flags(commands) or head.section("rayStartParams")
    if commands:
        values.put(HEAD_KEY, commands, group.place)
    if "passwordSecret" in values.section("faultTolerance", "redis"):
        head.section("rayStartParams").omit("redis-password")
    if autoscales:
        _read_autoscaler(spec.section("autoscalerOptions"), values)
    else:
        spec.drop("autoscalerOptions", "Left out: autoscaling was off.")
    gcs_port = str(flags.get("port", 6379))
    origin.types |= _read_workers(spec, draft, carried, gcs_port, autoscales=autoscales)
    read_queues(draft)
    values.omit_defaults(dict(carried.section("unset")))
    values.merge(move_known(ClusterValues, carried.section("cluster")))
    return draft


def _hand_down_overwrite(spec: Fields, annotations: Fields) -> None:
    """On the cluster it holds for every group, whatever a group's own says."""
    if str(annotations.get(OVERWRITE)).lower() != "true":
        return
    annotations.drop(OVERWRITE, "Each container's command is now the way it starts Ray.")
    workers = [*spec.sections("workerGroupSpecs"), *spec.sections("workerGroupsSpec")]
    for group in (spec.section("headGroupSpec"), *workers):
        group.section("template").made("metadata", "annotations")[OVERWRITE] = "true"


def _pod_type(group: Fields) -> Fields:
    pod_type = group.blank()
    group.move("template", pod_type, "podConfig")
    if not pod_spec(pod_type).sections("containers"):
        message = "The group's template has no container."
        group.report.refuse("missing-key", group.place, message, "Add Ray's container.")
    note_missing_size(pod_type)
    return pod_type


def _read_workers(
    spec: Fields, draft: Draft, carried: Fields, gcs_port: str, *, autoscales: bool
) -> dict[str, str]:
    """Return the pod type that each group became."""
    types = {}
    starts: dict[str, list[str]] = {}
    if "workerGroupSpecs" not in spec:
        # Its name before KubeRay's first release.
        spec.move("workerGroupsSpec", spec, "workerGroupSpecs")
    for group in spec.sections("workerGroupSpecs"):
        name = group_name = group.take_text("groupName")
        kept = carried.section("groups", name)
        name, pod_type = kept.get("name", name), _pod_type(group)
        kept.move_all(("cost", "spareWorkers", "topologyKey"), pod_type)
        _read_counts(group, pod_type, autoscales=autoscales)
        group.move("priority", pod_type)
        if (seconds := group.take_count("idleTimeoutSeconds")) is not None:
            pod_type["idleTimeoutMinutes"] = seconds / 60
        free_pod(pod_type, draft.values)
        commands = read_start(group, pod_type, kept, is_head=False, gcs_port=gcs_port)
        if name == draft.head_type and "name" in kept and rejoin(draft.pod_types[name], pod_type):
            del draft.values["podTypes"][name]
        elif name == draft.head_type:
            name = f"{name}Worker"
            group.note("groupName", f"Renamed to {name}: the head's type has its name.")
        add_pod_type(draft.values, name, pod_type)
        starts[name], types[group_name] = commands, name
    if not starts:
        draft.values["maxWorkers"] = 0
        ray_container(pod_spec(draft.pod_types[draft.head_type])).move("image", draft.values)
    if any(starts.values()):
        draft.values[WORKER_KEY] = _for_all_workers(draft, starts, gcs_port)
    return types


def _for_all_workers(draft: Draft, starts: dict[str, list[str]], gcs_port: str) -> list[str]:
    """All worker types share their start commands, so unlike ones must test for their type."""
    own = {
        name: commands or [start_from_params(draft.pod_types[name], gcs_port)]
        for name, commands in starts.items()
    }
    first, *others = own.values()
    if all(commands == first for commands in others):
        return first
    return [
        f'if [ "$RAY_NODE_TYPE_NAME" = {shlex.quote(name)} ]; then\n{command}\nfi'
        for name, commands in own.items()
        for command in commands
    ]


def _read_counts(group: Fields, pod_type: Fields, *, autoscales: bool) -> None:
    keys = ("replicas", "minReplicas", "maxReplicas", "numOfHosts")
    replicas, least, most, hosts = (group.take_count(key) for key in keys)
    most = MOST if most is None else most
    if (least := least or 0) > most:
        group.note("minReplicas", f"Lowered to maxReplicas, {most}.")
        least = most
    running = min(max(replicas or 0, least), most)
    if autoscales:
        if replicas is not None:
            group.note("replicas", "Left out: the cluster starts with `minWorkers`.")
        if most == MOST:
            message = "It had no limit, and has none now. Consider a lower `maxWorkers`."
            group.note("maxReplicas", message)
    else:
        least, most = running, running if most == MOST else most
        message = "Autoscaling was off, so `minWorkers` keeps the pods that ran."
        grows = " The type can now grow to `maxWorkers`." if most > least else ""
        places = (group.places[key] for key in keys[:3] if key in group.places)
        group.report.note(message + grows, *places)
    if group.take_flag("suspend"):
        least = most = 0
        group.note("suspend", "The suspended group is a type with `maxWorkers: 0`.")
    if hosts and hosts > 1:
        least, most = least * hosts, min(most, MOST // hosts) * hosts
        pod_type.put("hosts", hosts, group.place_of("numOfHosts"))
        group.note("numOfHosts", "It is now `hosts`, and the counts are of pods, not of replicas.")
    elif hosts is not None:
        group.note("numOfHosts", "Left out: each worker is one pod.")
    pod_type.put("minWorkers", least, group.place_of("minReplicas"))
    pod_type.put("maxWorkers", most, group.place_of("maxReplicas"))


def _read_autoscaler(options: Fields, values: Fields) -> None:
    seconds = options.take_count("idleTimeoutSeconds")
    values["idleTimeoutMinutes"] = (_DEFAULT_IDLE_SECONDS if seconds is None else seconds) / 60
    if options.get("upscalingMode") == "Conservative":
        del options["upscalingMode"]
        values["upscalingSpeed"] = 1
    options.omit("upscalingMode")
    options.drop_all(options, "Left out: there is no autoscaler sidecar.")


def _read_service(spec: Fields, group: Fields, head: Fields, values: Fields) -> None:
    if "serviceType" in group:
        group.move("serviceType", values.made("headService"), "type")
    for key in list(annotations := spec.section("headServiceAnnotations")):
        annotations.move(key, values.made("headService", "annotations"))
    # KubeRay adds the ports of the head's container to those of `headService`.
    service = group.section("headService")
    if "type" in service.section("spec"):
        service["spec"].move("type", values.made("headService"))
    read_head_service(service, values)
    for port in ray_container(pod_spec(head)).sections("ports"):
        served = port.blank()
        for key, new_key in (("name", "name"), ("containerPort", "port"), ("protocol", "protocol")):
            port.clone().move(key, served, new_key)
        add_service_port(values, served)
    if group.get("enableIngress") is True:
        why = "Not carried: set `ingress.enabled` and `ingress.host` for an Ingress."
        group.drop("enableIngress", why)
    group.omit("enableIngress")


def _read_auth(options: Fields, values: Fields) -> None:
    if options.get("mode") == "disabled":
        del options["mode"]
        values.made("auth")["enabled"] = False
    options.omit("mode")
    options.omit_defaults({"enableK8sTokenAuth": False})
    why = "Not carried: clients need the cluster's one token, and Kubernetes' tokens do not work."
    options.drop("enableK8sTokenAuth", why)
    if options.get("secretName"):
        options.move("secretName", values.made("auth"), "existingSecret")
        values["auth"]["existingSecretKey"] = TOKEN_KEY


def _read_redis(options: Fields, values: Fields) -> None:
    options.omit_defaults({"backend": "redis"})
    if options.get("backend") == "rocksdb":
        read_rocksdb(options, values)
        return
    if not options.get("redisAddress"):
        why = "Not carried: the head's state now ends with it. Keep it with `faultTolerance.redis`."
        options.drop_all(options, why)
        return
    options.move("redisAddress", values.made("faultTolerance", "redis"), "address")
    password = options.section("redisPassword")
    if secret := password.section("valueFrom", "secretKeyRef"):
        read_redis_password(secret, values)
    why = "Not carried: put it in a Secret, and name that in faultTolerance.redis.passwordSecret."
    password.drop("value", why)
    options.drop("externalStorageNamespace", "Left out: the new cluster starts with empty state.")


def _read_redis_user(options: Fields, group: Fields, head: Fields, values: Fields) -> None:
    if "redis" not in values.get("faultTolerance", {}):
        return
    user, ray = options.section("redisUsername"), ray_container(pod_spec(head))
    if user.get("value"):
        user.move("value", values["faultTolerance"]["redis"], "username")
        group.section("rayStartParams").drop("redis-username", "Left out: redisUsername wins.")
    elif user.get("valueFrom"):
        # `username` takes only text, so do as KubeRay does.
        variable = user.blank(name="REDIS_USERNAME")
        user.move("valueFrom", variable)
        ray["env"] = [*ray.sections("env"), variable]
        group.made("rayStartParams").put("redis-username", "$REDIS_USERNAME", user.place)
