"""RayJob and RayCronJob, to values and back."""

import base64
import copy
import json
import random

import pytest
import yaml

from rayhelm.convert import FORMATS
from rayhelm.errors import RayhelmError
from rayhelm.sdk.files import load
from support.converting import IMAGE, Converted
from support.jobs_values import FULL_JOB
from support.random_values import ODD_VALUES, places

CODE = {"kind": "ConfigMap", "metadata": {"name": "code"}, "data": {"main.py": "print(1)\n"}}
ON_SHARED = {"rayClusterSpec": None, "clusterSelector": {"ray.io/cluster": "shared"}}


def cluster(pod=None, **ray):
    size = {"limits": {"cpu": 2, "memory": "4Gi", "nvidia.com/gpu": 1}}
    spec = {
        "containers": [{"name": "ray", "image": IMAGE, "resources": size, **ray}],
        **(pod or {}),
    }
    start = {"resources": json.dumps('{"licence": 1}')}
    return {"headGroupSpec": {"rayStartParams": start, "template": {"spec": spec}}}


def manifest(kind, name, spec):
    return {"apiVersion": "ray.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def ray_job(name="tally", **keys):
    spec = {"entrypoint": "python /app/main.py", "rayClusterSpec": cluster(), **keys}
    return manifest("RayJob", name, {key: each for key, each in spec.items() if each is not None})


def cron_job(**keys):
    spec = {"schedule": "0 2 * * *", "jobTemplate": ray_job()["spec"], **keys}
    return manifest("RayCronJob", "tally", spec)


def mounting(source=None, mount=None, ray=None, **keys):
    volumes = [{"name": "v", "configMap": {"name": "code", **(source or {})}}]
    mounts = [{"name": "v", "mountPath": "/app", **(mount or {})}]
    own = cluster({"volumes": volumes}, volumeMounts=mounts, **(ray or {}))
    return ray_job(rayClusterSpec=own, **keys)


def convert(*documents, to="values", **options):
    return Converted(yaml.safe_dump_all(documents), to, **options)


WHOLE = ray_job(
    entrypoint="python main.py --note '$A {{ b }}'\n",
    runtimeEnvYAML="pip: [tally==1.0]\nenv_vars:\n  MODE: 'yes'\n",
    entrypointNumCpus=1,
    entrypointNumGpus=0.5,
    entrypointResources='{"licence": 1}',
    metadata={"team": "010"},
    backoffLimit=2,
    activeDeadlineSeconds=100,
    suspend=True,
)


def test_a_ray_job_is_carried_whole():
    converted = convert(WHOLE)

    assert converted.data["jobs"] == {
        "tally": {
            "entrypoint": "python main.py --note '$A {{ b }}'",
            "runtimeEnv": {"pip": ["tally==1.0"], "env_vars": {"MODE": "yes"}},
            "entrypointResources": {"CPU": 1, "GPU": 0.5, "licence": 1},
            "metadata": {"team": "010"},
            "retries": 2,
            "timeoutMinutes": 100 / 60,
            "suspend": True,
        }
    }
    assert converted.cluster.head.ray_resources["GPU"] == 1
    assert "all attempts together" in converted.note_on("activeDeadlineSeconds")
    assert Converted(converted.text).text == converted.text


def test_a_ray_job_comes_back_from_values():
    _, job = Converted(convert(WHOLE).text, "kuberay").documents
    same = WHOLE["spec"].keys() - {"rayClusterSpec", "runtimeEnvYAML", "entrypoint"}

    assert {key: job["spec"][key] for key in same} == {key: WHOLE["spec"][key] for key in same}
    envs = (yaml.safe_load(each["spec"]["runtimeEnvYAML"]) for each in (job, WHOLE))
    assert next(envs) == next(envs)


def test_a_ray_cron_job_keeps_its_schedule_and_its_overlaps():
    assert convert(cron_job(timeZone="Asia/Tokyo", suspend=True)).data["jobs"]["tally"] == {
        "entrypoint": "python /app/main.py",
        "schedule": "0 2 * * *",
        "timeZone": "Asia/Tokyo",
        "concurrencyPolicy": "Allow",
        "suspend": True,
    }


def test_the_runtime_environment_of_an_early_ray_job_is_decoded():
    job = ray_job(runtimeEnv=base64.b64encode(b'{"pip": ["a"]}').decode())
    assert convert(job).data["jobs"]["tally"]["runtimeEnv"] == {"pip": ["a"]}


@pytest.mark.parametrize(
    ("key", "value", "words"),
    [
        ("ttlSecondsAfterFinished", 5, "the head stays"),
        ("deletionStrategy", {"deletionRules": [{"policy": "DeleteWorkers"}]}, "the head stays"),
        ("submitterPodTemplate", {"spec": {"containers": [{"name": "a"}]}}, "env_vars"),
        ("submissionMode", "HTTPMode", "Kubernetes Job"),
        ("jobId", "a", "id of its own"),
        ("preRunningDeadlineSeconds", 5, "timeoutMinutes"),
        ("novel", 1, "no such setting"),
    ],
)
def test_what_is_not_carried_is_named(key, value, words):
    converted = convert(ray_job(**{key: value}))
    assert converted.text == convert(ray_job()).text
    assert words in converted.note_on(key)


def test_a_name_with_no_latin_letter_is_replaced():
    converted = convert(ray_job("подсчёт", **ON_SHARED))
    assert list(converted.data["jobs"]) == ["job"]


def test_a_job_on_a_running_cluster_gives_just_its_entry():
    converted = convert(ray_job(**ON_SHARED, entrypointNumGpus=4))

    entry = {"entrypoint": "python /app/main.py", "entrypointResources": {"GPU": 4}}
    assert converted.data == {"jobs": {"tally": entry}}
    assert "Merge the entry jobs.tally into the values of the cluster shared" in converted.said
    assert "refuse" not in converted.said


def test_each_job_keeps_its_own_cluster_among_several():
    shared = manifest("RayCluster", "Shared", cluster(args=["a"]))
    selects = ON_SHARED | {"clusterSelector": {"ray.io/cluster": "Shared"}}
    away = ON_SHARED | {"clusterSelector": {"ray.io/cluster": "far"}}

    values = convert(ray_job("a", **selects), shared, ray_job("a"), ray_job("b", **away)).data

    assert list(values["clusters"]) == ["shared", "a"]
    clusters = {name: job["cluster"] for name, job in values["jobs"].items()}
    assert clusters == {"a": "shared", "a-2": "a", "b": "far"}


def test_code_in_a_config_map_of_the_file_becomes_the_jobs_files():
    converted = convert(CODE, mounting({"items": [{"key": "main.py", "path": "main.py"}]}))

    assert converted.data["jobs"]["tally"] == {
        "entrypoint": "python ./main.py",
        "files": CODE["data"],
    }
    assert "volumes" not in converted.cluster.head.pod["spec"]
    assert "now the job's `files`" in converted.said


@pytest.mark.parametrize(
    ("job", "code"),
    [
        (mounting({"defaultMode": 0o755}), CODE),
        (mounting({"items": [{"key": "main.py", "path": "other.py"}]}), CODE),
        (mounting(mount={"subPath": "main.py"}), CODE),
        (mounting(ray={"env": [{"name": "PYTHONPATH", "value": "/app"}]}), CODE),
        (mounting(entrypoint="cd /data && python /app/main.py"), CODE),
        (mounting(entrypoint="python /srv/app/main.py"), CODE),
        (mounting(runtimeEnvYAML="working_dir: s3://a/b.zip"), CODE),
        (mounting(), CODE | {"data": {"main.py": "open('/app/data')"}}),
        (mounting(), CODE | {"data": {"main.py": "#" * 200_000}}),
        (mounting(), CODE | {"binaryData": {"a": "AA=="}}),
    ],
)
def test_a_config_map_stays_mounted_where_moving_it_could_break_the_job(job, code):
    converted = convert(job, code)

    assert converted.text == convert(job).text
    assert converted.cluster.head.pod["spec"]["volumes"][0]["configMap"]["name"] == "code"
    assert "Apply it before the install" in converted.said


def test_other_outputs_keep_the_cluster_with_its_mount_and_name_the_job():
    converted = convert(mounting(), CODE, to="raycluster")
    assert converted.data["spec"]["podTypes"][0]["volumes"]
    assert "only the chart makes jobs" in converted.said


def test_a_ray_job_without_an_entrypoint_gives_its_cluster():
    converted = convert(ray_job(entrypoint=None, submissionMode="InteractiveMode"))
    assert "jobs" not in converted.data
    assert "rayhelm run" in converted.note_on("submissionMode")


def test_what_the_install_would_refuse_is_noted():
    converted = convert(ray_job(entrypointNumCpus=3, runtimeEnvYAML="working_dir: /src"))
    assert "The install will refuse this. The entrypoint asks for 3 CPU" in converted.said
    assert "is not a URL" in converted.note_on("working_dir")


@pytest.mark.parametrize(
    ("source", "to", "complaint"),
    [
        (cron_job(schedule="0 25 * * *"), "values", "spec.schedule: .* hour is 0 to 23"),
        (cron_job(schedule=None), "values", "has no schedule"),
        (ray_job(runtimeEnvYAML="a: [\nb"), "values", "runtimeEnvYAML: Invalid YAML"),
        (ray_job(entrypointResources="licence=1"), "values", "one map"),
        (ray_job(entrypointNumCpus="${N}"), "values", "entrypointNumCpus: .* placeholder"),
        (ray_job(rayClusterSpec=None), "values", "names no cluster"),
        (ray_job(**ON_SHARED), "pods", "no cluster of its own"),
    ],
)
def test_a_refusal_names_the_place_and_the_cause(source, to, complaint):
    with pytest.raises(RayhelmError, match=complaint):
        convert(source, to=to)


def test_for_kuberay_a_job_selects_its_cluster_and_its_submitter_uploads_its_files():
    entry = {
        "entrypoint": "python main.py",
        "files": CODE["data"],
        "runtimeEnv": "env_vars: {A: 1}",
    }
    _, code, job = convert({"jobs": {"j": entry}}, to="kuberay", name="a", namespace="ml").documents
    pod = job["spec"]["submitterPodTemplate"]["spec"]

    assert job["spec"]["clusterSelector"] == {"ray.io/cluster": "a"}
    assert (code["data"], code["metadata"]["namespace"]) == (CODE["data"], "ml")
    assert pod["volumes"][0]["configMap"]["name"] == code["metadata"]["name"]
    assert yaml.safe_load(job["spec"]["runtimeEnvYAML"]) == {
        "env_vars": {"A": "1"},
        "working_dir": pod["containers"][0]["volumeMounts"][0]["mountPath"],
    }


def test_for_kuberay_a_file_in_a_folder_gets_a_key_and_keeps_its_path():
    entry = {"entrypoint": "python main.py", "files": {"main.py": "a", "lib/b.py": "b"}}
    _, code, job = convert({"jobs": {"j": entry}}, to="kuberay").documents
    [volume] = job["spec"]["submitterPodTemplate"]["spec"]["volumes"]

    items = volume["configMap"]["items"]
    assert {each["path"]: code["data"][each["key"]] for each in items} == entry["files"]
    assert not any("/" in key for key in code["data"])


def test_for_kuberay_shell_syntax_bypasses_the_submitters_shell():
    _, job = convert({"jobs": {"j": {"entrypoint": "a && echo $B"}}}, to="kuberay").documents
    assert job["spec"]["submissionMode"] == "HTTPMode"


@pytest.mark.parametrize("to", ["values", "kuberay"])
def test_reattach_seconds_is_named_and_never_written(to):
    converted = convert({"jobs": {"j": {"entrypoint": "a", "reattachSeconds": 5}}}, to=to)
    assert "reattachSeconds" not in converted.text
    assert converted.note_on("reattachSeconds")


def test_for_kuberay_a_priority_is_named():
    converted = convert({"jobs": {"j": {"entrypoint": "a", "priority": 5}}}, to="kuberay")
    assert "no queue" in converted.note_on("priority")


@pytest.mark.parametrize("seed", range(25))
def test_any_job_goes_to_kuberay_and_comes_back(seed):
    rng = random.Random(seed)
    entry = {k: v for k, v in FULL_JOB.items() if k == "entrypoint" or rng.random() < 0.6}
    if "schedule" not in entry:
        for key in ("timeZone", "concurrencyPolicy", "keepRuns"):
            entry.pop(key, None)
    if "files" not in entry and seed % 2:
        entry["filesFrom"] = "code"

    there = convert({"jobs": {"j": entry}}, to="kuberay")
    back = Converted(there.text)

    assert back.data["jobs"] == {"j": entry}
    assert len(back.clusters) == 1
    spec = there.documents[-1]["spec"]
    run = spec.get("jobTemplate", spec)
    # KubeRay refuses these two on a cluster that the job only selects.
    assert ("rayClusterSpec" in run) == bool(run.get("backoffLimit") or run.get("suspend"))


@pytest.mark.parametrize(
    "source", [WHOLE, cron_job(), mounting(), ray_job(**ON_SHARED), {"jobs": {"j": FULL_JOB}}]
)
def test_a_careless_edit_is_converted_or_refused_but_never_crashes(source):
    rng = random.Random(0)
    for _ in range(60):
        documents = copy.deepcopy([source, CODE])
        parent, key = rng.choice(list(places(documents)))
        parent[key] = copy.deepcopy(rng.choice(ODD_VALUES))
        try:
            converted = convert(*documents, to=rng.choice(FORMATS))
        except RayhelmError as refusal:
            assert str(refusal).startswith("in.yaml:")
        else:
            assert converted.documents


def test_validate_sends_a_ray_job_to_convert(tmp_path):
    (path := tmp_path / "job.yaml").write_text(yaml.safe_dump(ray_job()))
    (finding,) = load([str(path)]).findings
    assert (finding.code, finding.message) == ("needs-converting", "This is KubeRay's RayJob.")
