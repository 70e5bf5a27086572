import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rayhelm.api.capacity import Size, resources_in_flags


def size(**bounds):
    return Size.of({"resources": bounds})


def test_ray_gets_the_smaller_bound_with_cpu_rounded_up_and_seventy_percent_of_memory():
    own = size(requests={"cpu": "1100m", "memory": "10G"}, limits={"cpu": "4", "memory": "10Gi"})
    assert own.ray_resources == {"CPU": 2, "GPU": 0, "memory": 7_000_000_000}


def test_a_zero_request_says_nothing_of_the_size():
    assert size(requests={"cpu": "0"}, limits={"cpu": "2"}).cpu == 2


@pytest.mark.parametrize(
    ("name", "gpus"),
    [
        ("nvidia.com/gpu", 2),
        ("amd.com/gpu", 2),
        ("gpu.intel.com/i915", 2),
        ("nvidia.com/mig-1g.5gb", 2),
        ("nvidia.com/gpumem", 0),
        ("example.com/fpga", 0),
    ],
)
def test_gpus_of_any_vendor_count(name, gpus):
    assert size(limits={name: "2"}).ray_resources["GPU"] == gpus


@settings(derandomize=True, deadline=None)
@given(st.integers(1, 64_000), st.integers(1, 512), st.integers(0, 8))
def test_the_default_cost_is_one_a_cpu_an_eighth_a_gib_and_thirty_a_gpu(millis, gibs, gpus):
    own = size(limits={"cpu": f"{millis}m", "memory": f"{gibs}Gi", "nvidia.com/gpu": gpus})
    assert own.default_cost == pytest.approx(millis / 1000 + gibs / 8 + 30 * gpus)


def test_flags_declare_only_plain_numbers():
    flags = {"num-cpus": "2", "num-gpus": "$GPUS", "resources": '{"a": 1, "b": "$B"}'}
    assert resources_in_flags(flags) == {"CPU": 2, "a": 1}
    assert resources_in_flags({"resources": "$RESOURCES", "memory": "5"}) == {"memory": 5}
