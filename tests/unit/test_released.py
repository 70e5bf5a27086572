"""What the released version put on pods, and what its packages exported, stays the same."""

import pytest
import yaml

from rayhelm.api import labels
from rayhelm.manifests import Owner, manifests, session_of
from rayhelm.validation.check_values import check_values
from rayhelm_ci import released
from support.release import CASES

PINS = yaml.safe_load((CASES / "released/pins.yaml").read_text())


@pytest.fixture(scope="module")
def values_files(tmp_path_factory):
    """The examples as they were released, since today's may have changed."""
    examples = released.unpack(tmp_path_factory.mktemp("tree")) / "values-examples"
    return {path.name: path for path in (*examples.iterdir(), *(CASES / "released").iterdir())}


def identity(cluster):
    head, *workers = (x["metadata"] for x in manifests(cluster, "ml") if x["kind"] == "Pod")
    found = {
        "head": head["annotations"][labels.TEMPLATE_HASH],
        "workers": {
            each["labels"][labels.POD_TYPE]: each["annotations"][labels.TEMPLATE_HASH]
            for each in workers
        },
    }
    # Under another name, a head would not find its state in Redis.
    if session := session_of(cluster, Owner(cluster.name, "ml", "uid"), head_id=""):
        found["session"] = session
    return found


@pytest.mark.parametrize("file", PINS["clusters"])
def test_the_same_values_give_the_same_template_hashes_and_redis_session(values_files, file):
    clusters, findings = check_values(yaml.safe_load(values_files[file].read_text()), "demo")

    assert [str(each) for each in findings if each.is_error] == []
    assert {each.name: identity(each) for each in clusters} == PINS["clusters"][file]


@pytest.mark.parametrize("package", PINS["exports"])
def test_a_package_still_exports_its_names(package):
    exported = {}
    exec(f"from {package} import *", exported)

    assert set(PINS["exports"][package]) - exported.keys() == set()
