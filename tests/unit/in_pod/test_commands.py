"""How the supervisor gets a Python, and runs commands."""

import random
import shutil

import pytest

from rayhelm.api import labels
from rayhelm.manifests import manifests
from rayhelm.validation.check import check_cluster

# What `conda init` and the official image's Dockerfile come to.
BASHRC = """
if hook=$("$HOME/anaconda3/bin/conda" shell.bash hook); then eval "$hook"; fi
export PATH=$HOME/anaconda3/bin:$PATH
"""


def test_each_setup_command_has_a_login_shell_and_a_failure_ends_the_pod(pod):
    setup = [
        "echo 'export KEPT=yes' >>~/.bashrc; LOST=yes",
        'shopt -q login_shell && echo "$KEPT,$LOST,$LC_CTYPE"; cat ~/ray_bootstrap_config.yaml',
        "echo why >&2; exit 7",
        "echo never",
    ]

    assert pod.start(setup=setup).exit_code() == 7
    failure = "rayhelm: setup command 3 failed with exit code 7: echo why >&2; exit 7"
    assert pod.lines == ["yes,,", "{}", "why", failure]


def test_a_commands_text_reaches_the_shell_unchanged(pod):
    parts = [*"'\"$\\`!\n é#%\u2028", "{{ a }}", "$(id)", "\n#"]
    text = "".join(random.Random(1).choices(parts, k=2000))

    assert pod.start(setup=[f"cat >~/text <<'END'\n{text}\nEND\nexit 9"]).exit_code() == 9
    assert (pod.home / "text").read_text() == f"{text}\n"


@pytest.mark.parametrize(
    ("command", "code"),
    [("kill -KILL $$; exit", 137), (":" * 140_000, 126)],
    ids=["killed", "long"],
)
def test_a_command_that_cannot_finish_has_a_shells_exit_code(pod, command, code):
    assert pod.start(start=[f"{command}; ray start"]).exit_code() == code
    assert pod.lines[-1].startswith(f"rayhelm: start command 1 failed with exit code {code}")


def test_on_ipv6_the_other_form_runs(pod):
    pod.environment["RAY_HEAD_IP"] = "::1"
    assert "--address=[::1]:6379" in pod.start().wait_for("ray start")


def test_a_host_waits_for_its_peers_between_setup_and_start(pod):
    pod.environment["RAYHELM_PEERS"] = "127.0.0.1,localhost"
    pod.start(setup=["echo set up"], has_peers=True).wait_for("ray start")
    waits = ["Waiting for the host 127.0.0.1.", "Waiting for the host localhost."]
    assert pod.lines[:3] == ["set up", *waits]


def test_only_start_commands_get_serves_hook(pod):
    pod.environment["RAY_SERVE_HTTP_PROXY_CALLBACK_IMPORT_PATH"] = "own.hook"
    show = "echo $PYTHONPATH $RAY_SERVE_HTTP_PROXY_CALLBACK_IMPORT_PATH $RAYHELM_OWN_CALLBACK"

    pod.start(setup=[show], start=[f"{show}; ray start"], hook_path="/hooks/ours.py")

    pod.wait_for("ray start")
    assert pod.lines[:2] == [f"{pod.home} own.hook", f"{pod.home}:/hooks ours.middlewares own.hook"]


def test_the_containers_own_command_runs_beside_ray(pod):
    pod.start("echo", "own $(word)").wait_for("ray start")
    assert "own $(word)" in pod.lines
    assert pod.is_running


def without_python(pod):
    pod.write("bare/python3", "#!/bin/sh\nexit 1")
    for program in ("bash", "grep"):
        (pod.home / "bare" / program).symlink_to(shutil.which(program))
    pod.environment["PATH"] = f"{pod.home}/bare"


def test_python_may_come_from_a_profile_that_prints(pod):
    without_python(pod)
    pod.write(".bashrc", "echo Welcome; PATH=~/bin:~/bare")
    assert pod.start().wait_for("ray start").startswith("quick")


def test_python_may_be_known_only_to_rays_script(pod):
    without_python(pod)
    pod.write(".bashrc", "PATH=~/bare")
    shutil.copy(pod.home / "bin/ray", pod.home / "bare")
    assert pod.start().wait_for("ray start").startswith("quick")


def test_an_image_without_python_is_told_so(pod):
    without_python(pod)
    pod.write(".bashrc", "PATH=~/bare")
    assert pod.start().exit_code() == 127
    assert pod.lines[-1].startswith("rayhelm: the start commands need Python 3.8 or newer")


@pytest.fixture
def official(pod):
    """With a stand-in for conda, which says when it is run."""
    pod.write(".bashrc", BASHRC)
    pod.write("anaconda3/bin/conda", '#!/bin/sh\necho "echo conda ran"')
    pod.write("anaconda3/etc/profile.d/conda.sh", "export CONDA_EXE=conda")
    return pod


def test_the_default_start_runs_no_conda_but_all_that_a_user_has_added(official):
    official.write("anaconda3/etc/conda/activate.d/java.sh", "export JAVA_HOME=/java")
    official.write(".bashrc", f"{BASHRC}export FROM_IMAGE=yes\n")

    official.start(setup=["echo export FROM_SETUP=yes >>~/.bashrc"]).wait_for("ray start")

    assert official.lines.count("conda ran") == 1, "only for the setup command"
    expected = {"FROM_IMAGE": "yes", "FROM_SETUP": "yes", "JAVA_HOME": "/java"}
    expected |= {"CONDA_EXE": "conda", "CONDA_PREFIX": f"{official.home}/anaconda3"}
    assert official.find("/raylet").environ().items() >= expected.items()


@pytest.mark.parametrize(
    ("file", "text"),
    [
        (".condarc", "auto_activate_base: false"),
        ("anaconda3/conda-meta/state", '{"env_vars": {"A": "b"}}'),
        ("anaconda3/etc/conda/env_vars.d/package.json", "{}"),
        (".profile", "export CONDA_PREFIX=/other"),
    ],
)
def test_conda_runs_where_it_may_answer_otherwise(official, file, text):
    official.write(file, text)
    official.start().wait_for("ray start")
    assert "conda ran" in official.lines


def test_conda_runs_for_a_users_start_command(official):
    official.start(start=["ray start"]).wait_for("ray start")
    assert "conda ran" in official.lines


def test_the_script_is_small():
    worker = manifests(check_cluster("demo", {})[0], "")[2]
    assert len(worker["metadata"]["annotations"][labels.START_SCRIPT]) < 14_000
