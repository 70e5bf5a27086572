"""Tab in the real bash, zsh and fish, and through the real kubectl, against a stand-in API."""

import http.server
import json
import re
import shutil
import sys
import threading
from urllib.parse import parse_qs, urlsplit

import pexpect
import pytest

from rayhelm.api import labels, run_marks
from rayhelm_ci.common import tool_environment
from support.shell import run

pytestmark = pytest.mark.timeout(60)

CODE = "$(touch ran)"
EKS = "arn:aws:eks:region:1234:cluster/ml"
# How each is started with no files of the user's, and the lines that `completion --help` gives.
SHELLS = {
    "bash": ("--norc --noprofile", 'eval "$(rayhelm completion bash)"'),
    "zsh": ("--no-rcs", 'autoload compinit; compinit -Du; eval "$(rayhelm completion zsh)"'),
    "fish": ("--no-config --private", "rayhelm completion fish | source"),
}


def named(name, tags=None, **metadata):
    return {"metadata": {"name": name, "namespace": "ml", "labels": tags or {}, **metadata}}


def ray_job(name, ray_id):
    tags = {run_marks.CLUSTER: "demo", run_marks.FINISHED: "1"}
    return named(name, tags, annotations={run_marks.RAY_JOB: ray_id})


def entry(key, cluster, **metadata):
    return named(f"demo-{key}", {run_marks.JOB: key, run_marks.CLUSTER: cluster}, **metadata)


OBJECTS = {
    "v1/namespaces": [named("ml"), named("web")],
    "ml/rayclusters": [
        named("demo", {labels.RELEASE: "research"}),
        named("shop-1", {labels.SERVICE: "shop", labels.MANAGED_BY: labels.MANAGER}),
    ],
    "ml/rayservices": [named("shop")],
    "ml/pods": [named(f"demo-{role}", {labels.ROLE: role}) for role in ("head", "worker")],
    "web/rayclusters": [named("site", namespace="web")],
    "ml/rayruns": [
        named("train-1", {run_marks.CLUSTER: "demo"}),
        named("warm-1", {run_marks.CLUSTER: "shop"}),
        ray_job("demo-1f", "raysubmit_A1"),
        ray_job("odd-2e", f"odd{CODE}"),
    ],
    "ml/cronjobs": [entry("nightly", "demo")],
    "ml/jobs": [entry("seed", "shop"), entry("gone", "demo", ownerReferences=[{}]), named("other")],
}


class StandInApi(http.server.BaseHTTPRequestHandler):
    """Lists `OBJECTS` to the token `admin`, never answers `patient`, and refuses all others."""

    def do_GET(self):
        self.server.requests.append(self.path)
        token = self.headers["Authorization"].removeprefix("Bearer ")
        if token == "patient":
            self.server.closing.wait()
            return
        url = urlsplit(self.path)
        terms = re.findall("[^,]+", parse_qs(url.query).get("labelSelector", [""])[0])
        listed = OBJECTS.get("/".join(url.path.split("/")[-2:]), [])
        items = [x for x in listed if all(matches(x["metadata"]["labels"], t) for t in terms)]
        self.send_response(200 if token == "admin" else 403)
        self.end_headers()
        self.wfile.write(json.dumps({"metadata": {}, "items": items}).encode())

    def log_message(self, *_):
        pass


def matches(tags, term):
    key, _, value = term.removeprefix("!").partition("=")
    return (tags.get(key) == value if value else key in tags) != term.startswith("!")


@pytest.fixture(scope="module")
def api():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), StandInApi) as server:
        server.requests, server.closing = [], threading.Event()
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.closing.set()
        server.shutdown()


@pytest.fixture(scope="module")
def home(api, tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    (home / f"values {CODE}.yaml").touch()
    (home / "source").mkdir()
    (home / "sources.txt").touch()
    login = {"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential"}
    answer = json.dumps(login | {"status": {"token": "admin"}})
    # As a program that is built on argcomplete, it does no work at a Tab.
    plugin = {"command": "sh", "args": ["-c", f"test -z \"$_ARGCOMPLETE\" && echo '{answer}'"]}
    users = {name: {"token": name} for name in ("admin", "tenant", "patient")}
    users[EKS] = {"exec": {"apiVersion": login["apiVersion"], **plugin}}
    config = {
        "current-context": "admin",
        "clusters": [{"name": "own", "cluster": {"server": f"http://127.0.0.1:{api.server_port}"}}],
        "users": [{"name": name, "user": user} for name, user in users.items()],
        "contexts": [
            {"name": name, "context": {"cluster": "own", "user": name, "namespace": "ml"}}
            for name in [*users, f"a{CODE}"]
        ],
    }
    (home / "kubeconfig").write_text(json.dumps(config))
    return home


@pytest.fixture(scope="module")
def user(home):
    """The folder and the environment of the user's programs."""
    env = {"PATH": tool_environment()["PATH"], "HOME": str(home), "TERM": "dumb"}
    return {"cwd": home, "env": env | {"KUBECONFIG": str(home / "kubeconfig")}}


def require(program):
    if not shutil.which(program, path=tool_environment()["PATH"]):
        pytest.skip(f"needs {program}: run ci/tools {program}")


@pytest.fixture(scope="module", params=SHELLS)
def tab(request, user):
    """Types a line and a Tab at the shell's prompt, and gives the words that the shell then has."""
    require(request.param)
    flags, setup = SHELLS[request.param]
    with pexpect.spawn(f"{request.param} {flags}", encoding="utf-8", **user) as shell:

        def words_of(keys):
            # Ctrl-A goes to the line's start. Only the output has brackets around a word.
            shell.send(f"{keys} END\x01printf '[%s]' \r")
            shell.expect(r"\[rayhelm\]\[([^\r\n]*)\]\[END\]")
            return shell.match[1].split("][")

        shell.sendline(f"{setup}; printf '[%s]' ready")
        shell.expect_exact("[ready]")
        yield lambda line: words_of(f"rayhelm {line}\t")


@pytest.fixture
def offered(user):
    """What kubectl hands its shell at a Tab, without the descriptions."""
    require("kubectl")

    def ask(line):
        done = run("kubectl", "__complete", "rayhelm", *line.split(" "), **user)
        assert "Traceback" not in done.stderr
        return " ".join(each.partition("\t")[0] for each in done.stdout.splitlines())

    return ask


@pytest.mark.parametrize(
    ("line", "word"),
    [
        ("vali", "validate"),
        ("validate --rel", "--release"),
        ("validate --output=j", "--output=json"),
        ("validate val", f"values {CODE}.yaml"),
        ("files so", "source/"),
        ("status --context arn:aws:e", EKS),
        ("logs odd", "odd-2e"),
    ],
)
def test_a_shell_completes_the_word_and_runs_none_of_it(tab, home, line, word):
    assert tab(line) == [*line.split()[:-1], word]
    assert not (home / "ran").exists()


@pytest.mark.parametrize(
    ("line", "names"),
    [
        ("status ", "demo shop"),
        ("connect -n web ", "site"),
        ("status --namespace=", "ml web"),
        ("status --context ", f"admin {EKS} patient tenant"),
        (f"run --context {EKS} ", "demo shop"),
        ("logs --cluster demo ", "odd-2e raysubmit_A1 train-1"),
        ("diff --release ", "research"),
        ("jobs --state P", "Pending"),
        ("shell ", "demo demo-worker shop"),
        ("logs --serve s", "shop"),
        ("promote s", "shop"),
        ("stop ", "train-1 warm-1"),
        ("run --job ", "nightly seed"),
        ("run demo --job ", "nightly"),
        ("status --context tenant -n ", "ml"),
    ],
)
def test_names_come_from_lists_in_the_namespace_and_context_of_the_line(api, offered, line, names):
    api.requests.clear()
    assert offered(line) == f"{names} :4"
    # Neither a port-forward nor a proxy, which would wake a cluster.
    assert not [path for path in api.requests if re.search("/(pods|services)/", path)]


def test_cp_offers_a_name_that_a_path_can_follow(offered):
    assert offered("cp ./source sh") == "shop: :2"


@pytest.mark.parametrize("flag", ["--context=tenant", "--context=patient", "--kubeconfig=absent"])
def test_a_failure_offers_nothing_and_says_nothing(user, flag):
    done = run("kubectl_complete-rayhelm", "status", flag, "", **user)
    assert (done.stdout, done.stderr) == (":4\n", "")


@pytest.mark.parametrize(
    ("line", "answer"),
    [
        ("sus", "suspend :4"),
        ("convert -n ", ":4"),
        ("run --name ", ":4"),
        # kubectl leaves files to the shell.
        ("validate ", ":0"),
        ("cp ./", ":0"),
        ("run demo -- python ", ":0"),
    ],
)
def test_what_needs_no_name_asks_no_server(api, offered, line, answer):
    api.requests.clear()
    assert (offered(line), api.requests) == (answer, [])


def test_as_a_plugin_it_says_kubectl_rayhelm_and_passes_on_its_exit_code(user):
    require("kubectl")
    assert run("kubectl", "rayhelm", "--help", **user).stdout.startswith("usage: kubectl rayhelm ")
    done = run("kubectl", "rayhelm", "run", "demo", check=False, **user)
    assert done.returncode == 2
    assert "usage: kubectl rayhelm run [options] [NAME] -- COMMAND..." in done.stderr


def test_an_ordinary_command_loads_nothing_of_completion():
    code = "import sys; from rayhelm.cli.main import main; main(sys.argv[1:]); print(*sys.modules)"
    loaded = run(sys.executable, "-c", code, "validate", "-", input="{}").stdout.split()
    assert "rayhelm.cli.commands.validate" in loaded
    assert [name for name in loaded if re.search("argcomplete|completion", name)] == []
