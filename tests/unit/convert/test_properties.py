"""What holds for every input: nothing is lost, nothing crashes, and the result is stable."""

import copy
import json
import random
from decimal import Decimal

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from rayhelm.api.keys import entries, value_at
from rayhelm.api.quantity import parse_quantity
from rayhelm.convert import FORMATS
from rayhelm.convert.writers.yaml_text import yaml_text
from rayhelm.errors import RayhelmError
from rayhelm.validation.check_values import check_values
from rayhelm.validation.source import read_documents
from support.converting import IMAGE, SAMPLES, Converted
from support.random_values import ODD_VALUES, places, sound_values

each_sample = pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.stem)
SMALL_SAMPLES = [path for path in SAMPLES if path.parent.name == "convert"]


def first_document(path):
    return next(yaml.safe_load_all(path.read_text()))


def walk(data, keys=()):
    yield keys, value_at(data, keys)
    for place, _ in entries(data, keys):
        yield from walk(data, place)


def meaning(pod_type):
    """All that a pod type does, apart from how its file spells it."""
    pod = copy.deepcopy(pod_type.pod)
    ray = pod["spec"]["containers"][0]
    del ray["name"]
    ray["env"] = sorted(ray.get("env", []), key=str)
    for bound in ray["resources"].values():
        bound.update({name: parse_quantity(amount) for name, amount in bound.items()})
    cost = Decimal(0) if pod_type.is_head else pod_type.cost
    return vars(pod_type) | {"pod": pod, "cost": cost}


def meanings(clusters):
    return {
        (cluster.name, each.name, each.is_head): meaning(each)
        for cluster in clusters
        for each in (cluster.head, *cluster.workers.values())
    }


@each_sample
@pytest.mark.parametrize("to", ["values", "raycluster"])
def test_the_output_converts_again_to_itself(path, to):
    once = Converted(path.read_text(), to, image=IMAGE).text
    assert Converted(once, to).text == once
    assert Converted(once, to, image=IMAGE).text == once


@each_sample
def test_kuberay_and_back_gives_the_same_pod_types(path):
    values = Converted(path.read_text(), image=IMAGE)
    back = Converted(Converted(values.text, "kuberay").text)
    assert back.data["podTypes"] == values.data["podTypes"]
    assert meanings(back.clusters) == meanings(values.clusters)


@pytest.mark.parametrize("seed", range(60))
def test_our_own_values_keep_their_meaning(seed):
    values = sound_values(seed) | {"operatorOnly": False}
    # Ray's default start does the same, so `convert` would leave these out.
    for layer in (values, *values.get("clusters", {}).values()):
        layer["workerStartRayCommands"] = ["cd /; ray start --address=$RAY_HEAD_IP:6379"][
            : seed % 2
        ]
    clusters, findings = check_values(values, "ray")
    if any(finding.is_error for finding in findings):
        with pytest.raises(RayhelmError):
            Converted(values)
        return

    once = Converted(values)

    assert meanings(once.clusters) == meanings(clusters)
    assert Converted(once.text).text == once.text
    back = Converted(Converted(once.text, "kuberay").text)
    same_names = {(name, is_head): each for (_, name, is_head), each in meanings(clusters).items()}
    if len(clusters) == 1:
        returned = {key[1:]: each for key, each in meanings(back.clusters).items()}
        for each in (*returned.values(), *same_names.values()):
            # Beside start commands they have no effect, and a head has no priority.
            each |= {"ray_start_params": {}} if each["start_commands"] else {}
            each |= {"priority": 0} if each["is_head"] else {}
        assert returned == same_names


@pytest.mark.parametrize("path", SMALL_SAMPLES, ids=lambda path: path.stem)
def test_every_leaf_shapes_the_output_or_is_named_in_a_note(path):
    source = first_document(path)
    before = Converted(source)
    named = {place.keys for note in before.notes for place in note.places}
    silent = []
    for keys, value in walk(source):
        # A note on a whole group or pod type would excuse all that is in it.
        near = (keys[:depth] for depth in range(1, len(keys) + 1))
        if isinstance(value, dict | list) or any(
            place in named and '"containers"' not in json.dumps(value_at(source, place))
            for place in near
        ):
            continue
        changed = copy.deepcopy(source)
        other = (
            not value
            if isinstance(value, bool)
            else f"{value}x"
            if isinstance(value, str)
            else value + 1
        )
        value_at(changed, keys[:-1])[keys[-1]] = other
        try:
            after = Converted(changed)
        except RayhelmError:
            continue
        if after.text == before.text:
            silent.append(keys)
    assert silent == []


@pytest.mark.parametrize("path", SMALL_SAMPLES, ids=lambda path: path.stem)
def test_an_unknown_key_anywhere_is_carried_or_named(path):
    source = first_document(path)
    silent = []
    for keys, value in walk(source):
        if not isinstance(value, dict):
            continue
        changed = copy.deepcopy(source)
        value_at(changed, keys)["novel"] = 77
        try:
            after = Converted(changed)
        except RayhelmError:
            continue
        named = {place.keys for note in after.notes for place in note.places}
        place = (*keys, "novel")
        around = (place[:depth] for depth in range(1, len(place) + 1))
        if "novel" not in after.text and not any(each in named for each in around):
            silent.append(keys)
    assert silent == []


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.stem)
def test_a_careless_edit_is_converted_or_refused_but_never_crashes(path):
    rng = random.Random(path.stem)
    for _ in range(40):
        source = first_document(path)
        parent, key = rng.choice(list(places(source)))
        parent[key] = copy.deepcopy(rng.choice(ODD_VALUES))
        try:
            converted = Converted(source, rng.choice(FORMATS), image=rng.choice([IMAGE, None]))
        except RayhelmError as refusal:
            assert str(refusal).startswith("in.yaml:")
        else:
            assert converted.documents


TRICKY = st.lists(
    st.sampled_from(
        [*"yn01e.-+_:#xob~ '\"$\\\n\t\r\x85\u2028é", "yes", "null", "{{", "}}", "$(A)"]
    ),
    max_size=6,
).map("".join)


@settings(derandomize=True, database=None, max_examples=400, deadline=None)
@given(TRICKY | st.text())
def test_text_stays_text_for_helms_yaml_and_for_pyyaml(text):
    data = {text: [text], "key": text}
    written = yaml_text([data])
    assert read_documents(written.encode(), "out")[0].data == data
    assert yaml.safe_load(written) == data


@settings(derandomize=True, database=None, max_examples=60, deadline=None)
@given(TRICKY)
def test_a_users_text_survives_each_format(text):
    values = {"podTypes": {"a": {"env": {"A": text}, "setupCommands": [f"echo {text}"]}}}
    expected = meanings(check_values(values, "ray")[0])
    for to in ("values", "raycluster", "kuberay"):
        returned = meanings(Converted(Converted(values, to).text).clusters)
        for role in returned:
            assert returned[role] == expected[role]
