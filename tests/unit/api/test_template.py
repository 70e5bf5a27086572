import re

from hypothesis import given, settings
from hypothesis import strategies as st

from rayhelm.api.model import ClusterSettings, PodSettings
from rayhelm.api.template import literal_env, pod_template


def pod_spec(*layers, **cluster):
    layers = [PodSettings.model_validate(layer) for layer in layers]
    return pod_template(ClusterSettings.model_validate(cluster), layers, "1Gi")["spec"]


def resources(*layers):
    return pod_spec(*layers)["containers"][0]["resources"]


def test_short_sizes_are_both_request_and_limit():
    sizes = {"cpu": "0.5", "memory": "2G", "nvidia.com/gpu": "1"}
    both = {"requests": sizes, "limits": sizes}
    assert resources({"CPU": 0.5, "memory": "2G", "GPU": 1}) == both
    assert resources({"numCPU": 0.5, "memory": "2G", "numGPU": 1}) == both


def test_a_default_size_fills_in_only_what_nobody_names():
    assert resources({"resources": {"requests": {"cpu": "20m"}}, "GPU": 0}) == {
        "requests": {"cpu": "20m", "memory": "1Gi"},
        "limits": {"memory": "1Gi"},
    }


def test_a_type_can_take_back_the_gpus_of_pod_defaults():
    assert "nvidia.com/gpu" not in resources({"GPU": 1}, {"GPU": 0})["limits"]


def test_pod_config_wins_in_its_layer_and_the_type_wins_over_pod_defaults():
    config = {"spec": {"containers": [{"image": "config"}], "nodeSelector": {"a": "config"}}}
    defaults = {"image": "short", "nodeSelector": {"a": "short", "b": True}, "podConfig": config}
    spec = pod_spec(defaults, {"nodeSelector": {"a": "type"}})
    assert spec["containers"][0]["image"] == "config"
    assert spec["nodeSelector"] == {"a": "type", "b": "true"}


def test_pull_secrets_add_up_in_every_spelling():
    own = {"imagePullSecrets": [{"name": "c"}, "a"], "imagePullSecret": "d"}
    spec = pod_spec(own, imagePullSecrets=["a"], imagePullSecret="b")
    assert spec["imagePullSecrets"] == [{"name": name} for name in "abcd"]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(["$", "(", ")", "A", "$(A)", "\n", "{{", "'"])).map("".join))
def test_a_literal_variable_survives_the_expansion_that_kubernetes_documents(text):
    (variable,) = literal_env({"B": text})
    expansions = {"$$": "$", "$(A)": "expanded"}
    assert re.sub(r"\$\$|\$\(A\)", lambda m: expansions[m[0]], variable["value"]) == text
