"""A service's own files. In every test, a request that would fail breaks a rule of `Service`."""

import random

import pytest

from rayhelm.api import labels
from simulation.serve import BROKEN_CODE
from simulation.service import Service, config, put_code, record_of, serving


@pytest.fixture
def service(world):
    put_code(world, "one")
    return serving(world, serve={"filesFrom": "code", "files": {"lib/util.py": "help"}})


def wait_for_text(service, text):
    service.world.until(lambda: service.texts() == {text}, 200, about=service)
    return service.wait_settled()


def stall_of(service, reason):
    def stall():
        stalled = service.status.condition("Stalled")
        return stalled.reason == reason and stalled.message

    return service.world.until(stall, 200, about=service)


def copies(world):
    names = (each["metadata"]["name"] for each in world.api.list("secrets"))
    return [name for name in names if name.endswith(labels.code_secret_name(""))]


def test_every_pod_has_both_kinds_of_file(service):
    files = {"app/v1.py": "one", "app/lib/util.py": "help"}

    assert [pod.files for pod in service.pods] == [files, files]


def test_an_edit_of_the_config_map_alone_is_rolled_out_and_can_be_undone(world, service):
    for text in ("two", "one"):
        put_code(world, text)
        world.until(lambda: "Reconciling" in service.holds(), 12)
        wait_for_text(service, text)

    assert service.fewest_replicas == 1
    assert copies(world) == [labels.code_secret_name(service.cluster.name)]


def test_files_in_the_spec_win_and_are_rolled_out(service):
    service.edit({"files": {"v1.py": "own"}})

    assert "app/lib/util.py" not in wait_for_text(service, "own").workers[0].files


def test_the_same_files_start_nothing(world, service):
    cluster = service.cluster

    put_code(world, "one")
    world.restart_operator()
    world.run(40)
    service.edit({"config": config(replicas=2)})

    assert service.wait_settled().cluster is cluster
    assert service.status.serve.clusters_made == 1


def test_broken_code_harms_nothing_and_the_next_edit_is_tried(world, service):
    put_code(world, BROKEN_CODE)
    assert "No module named" in stall_of(service, "DeployFailed")
    service.wait_settled()
    world.restart_operator()
    world.run(60)
    assert (service.texts(), service.status.serve.clusters_made) == ({"one"}, 2)

    put_code(world, "mended")

    assert "UpToDate" in wait_for_text(service, "mended").holds()


@pytest.mark.parametrize("fault", ["DeployFailed", "FilesMissing"])
def test_the_version_that_serves_gets_a_new_head_when_its_source_is_gone(world, service, fault):
    old = service.cluster
    if fault == "FilesMissing":
        world.api.delete("configmaps", "team", "code")
    else:
        put_code(world, BROKEN_CODE)
    stall_of(service, fault)
    service.wait_settled()

    world.restart_operator()
    world.kubelet.end(old.head)

    world.until(lambda: old not in service.clusters, 300, about=service)
    assert service.wait_settled().texts() == {"one"}
    assert {"Ready", "Stalled"} <= set(service.holds())


def test_a_first_install_waits_for_its_config_map(world):
    world.start_operator(ray_services=True)
    service = Service(world, serve={"filesFrom": "code"})
    world.run(20)
    assert "The ConfigMap code of serve.filesFrom" in stall_of(service, "FilesMissing")
    assert service.clusters == []

    put_code(world, "one")

    assert "UpToDate" in wait_for_text(service, "one").holds()


def test_files_that_no_secret_holds_are_refused(world, service):
    noise = random.Random(0).randbytes(1_000_001).hex()

    put_code(world, noise)

    assert "Use an image" in stall_of(service, "FilesTooLarge")
    assert (service.texts(), service.status.serve.clusters_made) == ({"one"}, 1)


def test_a_deleted_copy_comes_back(world, service):
    [name] = copies(world)

    world.api.delete("secrets", "team", name)

    world.until(lambda: copies(world) == [name], 75)


def test_an_application_keeps_a_working_directory_of_its_own(world, service):
    own = config()
    own["applications"][0]["runtime_env"] = {"working_dir": "s3://team/app.zip"}

    service.edit({"config": own})

    assert record_of(service.wait_settled().cluster)["config"] == own
