"""The hashes that chart 0.1.0 put on pods are still recognised."""

import pytest
import yaml

from rayhelm.manifests import Owner, session_of
from rayhelm.manifests.first_hash import first_hashes
from rayhelm.validation.check_values import check_values
from rayhelm_ci import released
from support.release import CASES

PINS = yaml.safe_load((CASES / "released/pins.yaml").read_text())


@pytest.fixture(scope="module")
def values_files(tmp_path_factory):
    """The examples as they were released, since today's may have changed."""
    examples = released.unpack("0.1.0", tmp_path_factory.mktemp("tree")) / "values-examples"
    return {path.name: path for path in (*examples.iterdir(), *(CASES / "released").iterdir())}


@pytest.mark.parametrize("file", PINS["clusters"])
def test_the_same_values_still_know_their_pods_and_their_redis_session(values_files, file):
    clusters, findings = check_values(yaml.safe_load(values_files[file].read_text()), "demo")

    assert [str(each) for each in findings if each.is_error] == []
    assert {each.name for each in clusters} == PINS["clusters"][file].keys()
    for cluster in clusters:
        pinned = PINS["clusters"][file][cluster.name]
        assert pinned["head"] in first_hashes(cluster, cluster.head)
        assert pinned["workers"].keys() == cluster.workers.keys()
        for name, stamp in pinned["workers"].items():
            assert stamp in first_hashes(cluster, cluster.workers[name])
        # Under another name, a head would not find its state in Redis.
        session = session_of(cluster, Owner(cluster.name, "ml", "uid"), head_id="")
        assert session == pinned.get("session", "")


def test_an_accelerators_count_that_changes_with_the_upgrade_is_noticed():
    def hashes(**keys):
        worker = {"resources": {"limits": {"aws.amazon.com/neuroncore": 2}}, **keys}
        [cluster], _ = check_values({"podTypes": {"inf": worker}}, "demo")
        return set(first_hashes(cluster, cluster.workers["inf"]))

    assert hashes().isdisjoint(hashes(rayResources={"neuron_cores": 1}))
