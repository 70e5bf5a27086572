"""A git repository of charts, which git's own CGI program serves over HTTP."""

import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.gitops.processes import LOOPBACK
from support.shell import run


class Repository:
    def __init__(self, folder):
        self._folder = folder / "rayhelm.git"
        run("git", "init", "--initial-branch=main", self._folder)
        self._server = ThreadingHTTPServer((LOOPBACK, 0), _Backend)
        self._server.root = folder
        self.url = f"http://{LOOPBACK}:{self._server.server_port}/rayhelm.git"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    @property
    def head(self):
        return self._git("rev-parse", "HEAD").strip()

    def publish(self, chart):
        """Commits that folder as charts/rayhelm."""
        target = self._folder / "charts/rayhelm"
        shutil.rmtree(target, ignore_errors=True)
        shutil.copytree(chart, target)
        self.commit()

    def commit(self):
        self._git("add", "--all")
        self._git("commit", "--allow-empty", "--message=Deploy")

    def _git(self, *arguments):
        author = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
        return run("git", "-C", self._folder, *author, *arguments).stdout


class _Backend(BaseHTTPRequestHandler):
    def do_GET(self):
        path, _, query = self.path.partition("?")
        variables = {
            "GIT_PROJECT_ROOT": self.server.root,
            "GIT_HTTP_EXPORT_ALL": "1",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
        }
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        command = [shutil.which("git"), "http-backend"]
        answer = subprocess.run(command, input=body, env=variables, capture_output=True, check=True)
        self.wfile.write(b"HTTP/1.0 200 OK\r\n" + answer.stdout)

    def do_POST(self):
        self.do_GET()

    def log_message(self, *_):
        pass
