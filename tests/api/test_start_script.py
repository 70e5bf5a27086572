"""How the start script runs commands, on the Ray image's own bash and profiles. No Ray starts."""

import secrets

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rayhelm.api.cluster import resolve
from rayhelm.api.model import ClusterSpec
from rayhelm.manifests.script import start_script

CONDA = "/home/ray/anaconda3/bin"
SYSTEM = "/usr/bin:/bin"
# A home of its own for each run, with the image's profiles and its conda.
PREPARE = """
mkdir "$HOME" && cd && cp /home/ray/.bashrc /home/ray/.profile . && printf %s "$0" >start.sh
sed -i 's,$HOME/anaconda3,/home/ray/anaconda3,' .bashrc
"""


def script_with(commands, start=()):
    types = [{"name": "w", "setupCommands": commands}]
    spec = ClusterSpec.model_validate({"podTypes": types, "workerStartRayCommands": list(start)})
    cluster = resolve("demo", spec)
    return start_script(cluster, cluster.workers["w"])


@pytest.fixture(scope="module")
def run_setup(module_namespace, ray_image):
    """Runs setup commands, the last of which must fail."""
    module_namespace.start_pod("ray", ray_image)
    fakes = "mkdir /tmp/{venv,own,bare} && cp /bin/true /tmp/own/ray && cd /tmp/venv && "
    fakes += "cp /bin/true ray && cp ray python && cp python ../bare"
    module_namespace.exec("ray", "bash", "-c", fakes)

    def run(*commands, path=f"{CONDA}:{SYSTEM}", start=()):
        return module_namespace.exec(
            *("ray", "env", f"HOME=/tmp/{secrets.token_hex(4)}", f"PATH={path}"),
            *("bash", "-c", f"{PREPARE}exec bash start.sh", script_with(commands, start)),
            check=False,
        )

    return run


def test_each_setup_command_has_a_login_shell_and_a_failure_ends_the_pod(run_setup):
    done = run_setup(
        "echo 'export KEPT=yes' >>~/.bashrc; LOST=yes; cd /",
        'shopt -q login_shell && echo "$KEPT,$LOST"; cat ray_bootstrap_config.yaml',
        "echo why >&2; exit 7",
        "echo never",
    )

    assert done.returncode == 7
    assert done.stdout.splitlines() == [
        "yes,",
        "{}",
        "why",
        "rayhelm: setup command 3 failed with exit code 7: echo why >&2; exit 7",
    ]


@pytest.mark.parametrize(
    ("path", "bashrc", "ray", "python"),
    [
        pytest.param(f"{CONDA}:{SYSTEM}", "", CONDA, CONDA, id="official"),
        pytest.param(f"/tmp/venv:{CONDA}:{SYSTEM}", "", "/tmp/venv", "/tmp/venv", id="derived"),
        pytest.param(f"/tmp/venv:{SYSTEM}", "", "/tmp/venv", "/tmp/venv", id="conda dropped"),
        pytest.param(f"/tmp/bare:{CONDA}:{SYSTEM}", "", CONDA, "/tmp/bare", id="only python"),
        pytest.param(f"/tmp/bare:{SYSTEM}", "", CONDA, CONDA, id="ray only from .bashrc"),
        pytest.param(f"{CONDA}:{SYSTEM}", "PATH=/tmp/own:$PATH", "/tmp/own", CONDA, id="own ray"),
    ],
)
def test_the_images_path_chooses_ray_unless_a_profile_brings_its_own(
    run_setup, path, bashrc, ray, python
):
    done = run_setup(f"echo '{bashrc}' >>~/.bashrc", "type -P ray python; exit 9", path=path)

    assert done.stdout.splitlines()[:2] == [f"{ray}/ray", f"{python}/python"]


@pytest.mark.parametrize(
    ("bashrc", "shown"),
    [
        pytest.param("", "Usage: ray start", id="quick"),
        pytest.param("export RAYHELM_PLAIN_START=1", "| ray.serve.api", id="plain"),
        pytest.param('ray() { echo "my $1"; }', "my start", id="own function"),
        pytest.param("PATH=/tmp/own:$PATH", "", id="own program"),
    ],
)
def test_only_rays_own_start_leaves_out_the_other_commands(run_setup, bashrc, shown):
    # With brackets, or the pattern itself would gain the flags of a start command.
    marks = "'^Usage: ray [s]tart|[|] +ray.serve.api$|^my start'"
    asking = f"PYTHONPROFILEIMPORTTIME=1 ray start --help >out 2>&1\ngrep -Eom1 {marks} out; exit 9"

    done = run_setup(f"echo '{bashrc}' >>~/.bashrc", start=[asking])

    assert " ".join(done.stdout.partition("rayhelm:")[0].split()) == shown


def test_a_start_command_has_all_of_rays_commands_and_none_of_our_program(run_setup):
    commands = "ray serve --help | head -n 1; env | grep -c ^RAYHELM_QUICK; ray start --no-such"

    done = run_setup(start=[commands])

    assert done.returncode == 2
    assert done.stdout.startswith("Usage: ray serve [OPTIONS] COMMAND [ARGS]...\n0\n")


def test_a_uid_that_cannot_enter_the_images_home_is_told_what_to_set(module_namespace, ray_image):
    module_namespace.start_pod("odd-user", ray_image, securityContext={"runAsUser": 1000680000})
    module_namespace.write("odd-user", "/tmp/start.sh", script_with(["ray --version"]))

    done = module_namespace.exec("odd-user", "bash", "/tmp/start.sh", check=False)

    assert done.returncode == 127
    assert "cannot enter /home/ray. If Ray is there, set restricted: true" in done.stdout


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*"'\"$\\`!\n é#%", "{{ a }}", "$(id)", "{% b %}"])).map("".join))
def test_a_commands_text_reaches_the_shell_unchanged(run_setup, text):
    done = run_setup(f"cat <<'END'\n{text}\nEND\nexit 9")

    assert done.returncode == 9
    assert done.stdout.startswith(f"{text}\nrayhelm: setup command 1 failed")
