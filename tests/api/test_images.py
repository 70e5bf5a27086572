"""The images run where a locked-down platform would put them."""

from importlib.metadata import version


def test_the_operator_image_needs_no_known_user_and_no_writable_root(namespace, operator_image):
    security = {"runAsUser": 1000680000, "runAsNonRoot": True, "readOnlyRootFilesystem": True}
    namespace.start_pod("odd-user", operator_image, securityContext=security)

    assert namespace.exec("odd-user", "id", "-u").stdout == "1000680000\n"
    assert version("rayhelm") in namespace.exec("odd-user", "rayhelm", "--version").stdout
    found = (
        "import importlib.util as u; print(*map(bool, map(u.find_spec, ['rayhelm_hooks', 'ray'])))"
    )
    assert namespace.exec("odd-user", "python", "-c", found).stdout == "True False\n"


def test_the_images_name_a_numeric_user_that_is_not_root(namespace, operator_image, ray_image):
    # The kubelet would refuse a named user: these pods have runAsNonRoot and no runAsUser.
    namespace.start_pod("operator", operator_image)
    namespace.start_pod("ray", ray_image)

    assert namespace.exec("operator", "id", "-u").stdout == "65532\n"
    assert namespace.exec("ray", "id").stdout.startswith("uid=1000(ray) gid=100(users)")
    namespace.exec("ray", "bash", "-c", "touch /home/ray/writable && test $HOME = /home/ray")
    assert "version 2.61." in namespace.exec("ray", "ray", "--version").stdout


def test_the_ray_image_is_no_kinder_than_the_official_one(namespace, ray_image):
    namespace.start_pod("ray", ray_image)
    namespace.start_pod("odd-user", ray_image, securityContext={"runAsUser": 1000680000})

    def shell(pod, *words):
        return namespace.exec(pod, "bash", *words, check=False).stdout.strip()

    assert shell("ray", "-c", "stat -c '%a %u:%g' /home/ray") == "750 1000:100"
    assert shell("odd-user", "-c", "command -v ray || echo hidden") == "hidden"
    first = "PATH=/opt/venv/bin:$PATH bash -ic 'echo ${PATH%%:*}'"
    assert shell("ray", "-c", first) == "/home/ray/anaconda3/bin"
    assert shell("ray", "-ic", "echo $CONDA_DEFAULT_ENV; type -t conda") == "base\nfunction"
    assert shell("ray", "-c", "date -d @0 +%Z; command -v uv") == "PST\n/usr/local/bin/uv"
    # Each pod has to compile what uv has installed, unless Ray's own import has done so.
    compiled = "cd anaconda3/lib/python3.11/site-packages && ls -d {aiohttp,pydantic}/__pycache__"
    assert shell("ray", "-c", compiled) == "pydantic/__pycache__"
    packages = shell("ray", "-c", "pip list --format=freeze --disable-pip-version-check").split()
    assert {"urllib3==1.26.20", "protobuf==5.27.5"} <= set(packages)
    assert not [each for each in packages if each.startswith(("kubernetes=", "websocket-client="))]
