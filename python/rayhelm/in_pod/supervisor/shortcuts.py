"""All that reaches into Ray's insides to start it sooner. It is done only where it was tested."""

from __future__ import annotations

import re
import signal
import time
from contextlib import suppress
from pathlib import Path

from rayhelm.in_pod.supervisor.plan import BUILDS_PORT, Plan
from rayhelm.in_pod.supervisor.processes import Process, processes, say

TESTED_ON = {
    "hide_other_commands": ("2.10.0", "2.61.0"),
    "light_setup_worker": ("2.10.0", "2.61.0"),
    "name_agent_port": ("2.10.0", "2.61.0"),
    "pause_agent": ("2.10.0", "2.61.0"),
}
SHARING_TESTED_ON = ("2.61.0",)

# Most pods never need the program that builds packages, so only the head carries it.
FETCH_PROGRAM = f"""
import json, os, socket, sys
def fetch_program():
    with socket.create_connection((os.environ["RAY_HEAD_IP"], {BUILDS_PORT}), 3) as head:
        request = json.dumps({{"token": os.environ.get("RAY_AUTH_TOKEN", "")}}).encode()
        head.sendall(b"%8d" % len(request) + request)
        exec(head.makefile().read(), scope := {{}})
    return scope["module"]"""

# Runs Ray's agent for runtime environments, so that it asks the head before it installs anything.
SHARING_AGENT = f"""{FETCH_PROGRAM}
import asyncio, runpy
from ray._private.runtime_env import pip, uv
async def share(processor):
    try:
        program = await asyncio.to_thread(fetch_program)
    except Exception:
        return await processor._run()
    await program.share_environment(processor)
pip.PipProcessor.__await__ = uv.UvProcessor.__await__ = lambda self: share(self).__await__()
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")"""

# Each process of a job starts through Ray's script of this name, which imports all of Ray only to
# set variables and start another Python. This does the same for the usual runtime environments.
LIGHT_SETUP_WORKER = """
import json, os, runpy, shlex, sys
flag, language = "--serialized-runtime-env-context=", "--language=PYTHON"
given = [word for word in sys.argv if word.startswith(flag)]
context = json.loads(given[-1][len(flag):] or "{}") if given else {}
variables, prefix = context.pop("env_vars", None) or {}, context.pop("command_prefix", None) or []
python = context.pop("py_executable", None) or sys.executable
if language in sys.argv and not any(context.values()) and "$" not in "".join(variables.values()):
    os.environ.update(variables)
    words = [shlex.quote(word) for word in sys.argv[1:] if word not in (*given, language)]
    os.execvp("bash", ["bash", "-c", " ".join([*prefix, "exec", python, *words])])
runpy.run_module("ray._private.workers.setup_worker", run_name="__main__")"""

# Two thirds of the time of `ray start` goes to importing other commands, Serve's above all. Ray
# leaves out those that it cannot import. This is for Ray's Python, and takes its script and words.
# An error reaches the supervisor through the raylet's environment.
QUICK_COMMAND = f"""
import gc, os, sys, tempfile
del sys.argv[0]
sys.path[0] = os.path.dirname(os.path.realpath(sys.argv[0]))
agent = os.environ.pop("RAYHELM_AGENT", "")
others = "ray.serve.scripts", "ray.dashboard.modules.job.cli", "ray.util.state.state_cli"
try:
    gc.disable()
    import ray
    is_tested = ray.__version__ in {TESTED_ON["hide_other_commands"]}
    hidden = set(others) - set(sys.modules) if is_tested else ()
    sys.modules.update(dict.fromkeys(hidden))
    from ray.scripts.scripts import main
    if "start" in sys.argv[1:2] and ray.__version__ in {TESTED_ON["light_setup_worker"]}:
        from ray._private import ray_constants
        script = os.path.join(tempfile.mkdtemp(prefix="rayhelm-"), "setup_worker.py")
        with open(script, "w") as file:
            file.write({LIGHT_SETUP_WORKER!r})
        ray_constants.SETUP_WORKER_FILENAME = script
        if agent and ray.__version__ in {SHARING_TESTED_ON}:
            from ray._private import services
            with open(script := os.path.dirname(script) + "/agent", "w") as file:
                file.write(agent)
            python = services._build_python_executable_command_memory_profileable
            def command(name, *rest, **options):
                return python(name, *rest, **options) + [script] * (name == "runtime_env_agent")
            services._build_python_executable_command_memory_profileable = command
    exec(globals().get("further_shortcuts", ""))
    gc.freeze()
    gc.enable()
    for name in hidden:
        del sys.modules[name]
except Exception as error:
    os.environ["RAYHELM_SHORTCUT_ERROR"] = repr(error)[:200]
    os.execv(sys.executable, [sys.executable, *sys.argv])
sys.exit(main())"""
_WORKER = "/workers/default_worker.py"


class Shortcuts:
    """Those that suit a raylet. Its environment also has what a profile has set."""

    def __init__(self, raylet: Process) -> None:
        self._raylet = raylet
        self._package = raylet.words[0].partition("/core/src/")[0]
        version, environment = _version(self._package), raylet.environment()
        self._allowed = {name for name, versions in TESTED_ON.items() if version in versions}
        self._obstacle = ""
        if environment.get("RAYHELM_PLAIN_START"):
            # This one only saves a raylet on a busy node from crashing.
            self._allowed &= {"name_agent_port"}
        elif error := environment.get("RAYHELM_SHORTCUT_ERROR"):
            self._allowed, self._obstacle = set(), f"failed with {error}"
        elif self._allowed != TESTED_ON.keys():
            self._obstacle = f"were not tested on Ray {version}"

    def take(self, plan: Plan) -> None:
        try:
            if plan.agent_http_port and "name_agent_port" in self._allowed:
                name_agent_port(self._raylet, plan.agent_http_port)
                if plan.may_pause_agent and "pause_agent" in self._allowed:
                    pause_agent(plan.agent_http_port)
        except Exception as error:
            self._obstacle = f"failed with {error!r}"
        if self._obstacle:
            say(f"Ray starts the plain way, since rayhelm's shortcuts {self._obstacle}.")

    def ray_command(self) -> list[str]:
        python = self._raylet.worker_python()
        if "hide_other_commands" in self._allowed:
            return [python, "-c", QUICK_COMMAND, f"{self._package}/scripts/scripts.py"]
        return [python, "-m", "ray.scripts.scripts"]


def _version(package: str) -> str:
    with suppress(OSError):
        if found := re.search(r'^version = "(.*)"', Path(package, "_version.py").read_text(), re.M):
            return found[1]
    return "of an unknown version"


def name_agent_port(raylet: Process, port: int) -> None:
    """The raylet waits for its agent to write even a fixed port down, and crashes after 15 s."""
    if (session := raylet.flag("--session_dir=")) and (node := raylet.flag("--node_id=")):
        draft = Path(session, "rayhelm-port")
        draft.write_text(str(port))
        draft.replace(draft.with_name(f"dashboard_agent_listen_port_{node}"))


def pause_agent(port: int) -> None:
    """Ray runs tasks at a low priority, so the first would wait while the dashboard's agent loads.

    The agent waits in their place: while their processes start, and five seconds at most.
    """
    agents: list[Process] = []
    jobs: list[Process] = []
    try:
        for turn in range(25):
            found = processes()
            agents = agents or [each for each in found if each.runs("/ray/dashboard/agent.py")]
            _send(signal.SIGSTOP, agents)
            if (turn >= 4 and not any(each.runs(_WORKER) for each in found)) or _job_supervisors():
                break
            time.sleep(0.2)
        _send(signal.SIGCONT, agents)
        # A job's log is read through the agent, and `ray job submit` tries once. So a job waits.
        for _ in range(75):
            if not agents or _is_listened_on(port):
                break
            jobs += (found := _job_supervisors())
            _send(signal.SIGSTOP, found)
            time.sleep(0.2)
    finally:
        _send(signal.SIGCONT, agents + jobs)


def _job_supervisors() -> list[Process]:
    """Ray gives only them this setting."""
    workers = (each for each in processes() if each.runs(_WORKER))
    return [each for each in workers if each.environment().get("RAY_worker_niceness") == "0"]


def _is_listened_on(port: int) -> bool:
    tables = Path("/proc/net").glob("tcp*")
    return any(re.search(f":{port:04X} [0:]+ 0A", table.read_text()) for table in tables)


def _send(number: int, receivers: list[Process]) -> None:
    for receiver in receivers:
        receiver.send(number)
