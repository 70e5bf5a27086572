"""`storage` names one place that pods can use."""

import pytest

from rayhelm.validation.check import check_cluster


def findings_of(storage, **spec):
    return check_cluster("demo", {"storage": storage, **spec})[1]


@pytest.mark.parametrize(
    "storage", [{"claim": "ray.logs"}, {"url": "s3://team"}, {"url": "gs://a_b.c/env=dev/.ray/"}]
)
def test_a_sound_storage_has_no_finding(storage):
    assert findings_of(storage) == []


@pytest.mark.parametrize(
    ("storage", "path", "words"),
    [
        ({}, (), "neither"),
        ({"claim": "logs", "url": "s3://team"}, (), "both"),
        ({"claim": "../logs"}, ("claim",), "a claim's name"),
        ({"claim": ""}, ("claim",), "a claim's name"),
        *(
            ({"url": url}, ("url",), "not a storage's URL")
            for url in ("", "/mnt/logs", "https://team", "s3://", "s3://team/../x", "s3://team//x")
        ),
    ],
)
def test_a_bad_storage_is_refused_at_its_key(storage, path, words):
    (finding,) = findings_of(storage)
    assert (finding.severity, finding.keys) == ("error", ("storage", *path))
    assert words in finding.message


@pytest.mark.parametrize("url", ["s3://me:hush@team/logs", "az://logs?sig=hush"])
def test_a_key_in_the_url_is_refused_and_not_repeated(url):
    (finding,) = findings_of({"url": url})
    assert finding.severity == "error" and "hush" not in finding.message


def test_azure_needs_an_account():
    (finding,) = findings_of({"url": "az://logs"})
    assert "AZURE_STORAGE_ACCOUNT" in finding.message
    assert not findings_of(
        {"url": "az://logs"}, podDefaults={"env": {"AZURE_STORAGE_ACCOUNT": "a"}}
    )
