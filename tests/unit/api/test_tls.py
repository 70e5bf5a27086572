"""Where a client finds its files, for each way to mount Ray's own, and which authorities sign."""

import pytest

from rayhelm.api.cluster import resolve
from rayhelm.api.model import ClusterSpec
from rayhelm.api.tls import ClientFiles, client_files
from rayhelm.certificates import Authority, files_in, new_key
from rayhelm.errors import InvalidInput
from support.authorities import authority_secret

NOW = 1.8e9
PATHS = {"CA_CERT": "/tls/ca.crt", "SERVER_CERT": "/tls/tls.crt", "SERVER_KEY": "/tls/tls.key"}
WHOLE = {"name": "a", "mountPath": "/tls"}
RENAMED = {"secret": {"name": "one", "items": [{"key": "root.pem", "path": "ca.crt"}]}}


@pytest.mark.parametrize(
    ("mounts", "source", "expected"),
    [
        (
            [WHOLE],
            {"secret": {"secretName": "one"}},
            ("ca.crt", ("one", "tls.crt"), ("one", "tls.key")),
        ),
        (
            [{"name": "a", "mountPath": "/tls/ca.crt", "subPath": "x"}],
            {"secret": {"secretName": "one"}},
            ("x",),
        ),
        ([WHOLE], {"projected": {"sources": [RENAMED]}}, ("root.pem",)),
        ([WHOLE], {"emptyDir": {}}, None),
        ([WHOLE | {"mountPath": "/tl"}], {"secret": {"secretName": "one"}}, None),
    ],
)
def test_each_path_is_followed_to_its_secret(mounts, source, expected):
    env = {"RAY_USE_TLS": "1"} | {f"RAY_TLS_{name}": path for name, path in PATHS.items()}
    pod = {"env": env, "volumeMounts": mounts, "volumes": [{"name": "a", **source}]}
    found = client_files(resolve("demo", ClusterSpec.model_validate({"podDefaults": pod})))
    assert found == (expected and ClientFiles(("one", expected[0]), expected[1:] or None))


@pytest.mark.parametrize("saved", [bytes, lambda pem: b"# Ours\r\n" + pem.replace(b"\n", b"\r\n")])
def test_an_authority_is_read_as_people_save_it(saved):
    files = files_in(authority_secret("ours", NOW))
    found = Authority.among({name: saved(pem) for name, pem in files.items()}, "ours")
    assert found.trusted == files["tls.crt"]


def test_a_leaf_or_another_key_is_no_authority():
    files, key = files_in(authority_secret("ours", NOW)), new_key()
    leaf = Authority.among(files, "ours").certify(key, ["a"], NOW, NOW + 9)
    for wrong in ({"tls.crt": leaf, "tls.key": key}, files | {"tls.key": key}, {"tls.crt": b"x"}):
        with pytest.raises(InvalidInput, match="The Secret ours holds no authority"):
            Authority.among(wrong, "ours")
