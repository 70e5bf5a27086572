import pytest

from rayhelm.api.images import Image

DIGEST = "@sha256:" + "a" * 64


@pytest.mark.parametrize(
    ("reference", "ray", "python"),
    [
        ("rayproject/ray:2.61.0-py311-cu128", (2, 61, 0), (3, 11)),
        ("rayproject/ray-ml:2.9.0.a1b2c3-py38", (2, 9, 0), (3, 8)),
        ("rayproject/ray:1.0.1", (1, 0, 1), None),
        ("rayproject/ray:nightly-py310", None, (3, 10)),
        ("rayproject/ray:837462", None, None),
        (f"registry.example:5000/mirror/ray:2.10.0{DIGEST}", (2, 10, 0), None),
        ("registry.example/team/ray:1.13.0", (1, 13, 0), None),
        ("registry.example/team/ray:0.1.0", None, None),
        ("team/trainer:1.4.2", None, None),
        ("team/trainer:1.4.2-py311", None, (3, 11)),
        ("team/trainer:2.40.0-py3.12", (2, 40, 0), (3, 12)),
        ("team/trainer:7-ray2.40-python3.12", (2, 40), (3, 12)),
        ("team/trainer:xray2.4", None, None),
    ],
)
def test_a_tag_names_a_version_only_where_it_is_rays(reference, ray, python):
    image = Image.parse(reference)
    assert (image.ray, image.python) == (ray, python)


def test_a_digest_pins_a_latest_tag():
    assert Image.parse("team/app:latest").floats
    assert not Image.parse(f"team/app:latest{DIGEST}").floats
