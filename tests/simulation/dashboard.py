"""A STAND-IN for one operator's calls to Ray's dashboard, which it makes in its threads."""

from rayhelm.clients.dashboard import DashboardError, NotConnected, TokenRefused
from simulation.serve import Serve, serve_of

_SILENT = 0, "Ray's dashboard does not answer."
_PATIENCE_SECONDS = 10


class Dashboard:
    def __init__(self, process, host, token):
        self.process, self.world, self.host, self.token = process, process.world, host, token

    def serve_state(self):
        return self._call(lambda session: Serve.state(serve_of(self.world, session)))

    def deploy(self, config):
        self._call(lambda session: serve_of(self.world, session).put(config))

    def submit(self, job_id, submission):
        sent, pod = self.world.now, self._pod()

        def arrive(session):
            self.world.jobs.submit(session, job_id, submission, self.world.now - sent > 1)

        def arrive_unheard():
            if (session := _session_of(pod)) and pod.is_reachable:
                arrive(session)

        there, back = self.process.gcs_delays()
        if (
            there > _PATIENCE_SECONDS
            and _session_of(pod)
            and "refuse" not in submission.runtime_env
        ):
            # The caller gives up, or dies, and the request arrives all the same.
            self.world.later(there, arrive_unheard)
            self.world.loop.block(_PATIENCE_SECONDS)
            raise DashboardError(*_SILENT)
        self._call(arrive, (there, back))

    def stop(self, job_id):
        self._call(lambda session: self.world.jobs.stop(session, job_id))

    def keep_package(self, name):
        return self._call(lambda session: name in session.packages)

    def upload(self, name, archive, _):
        self._call(lambda session: session.packages.update({name: archive}))

    def log_end(self, _node, job_id, _most_bytes):
        return self._call(lambda session: self.world.jobs.log(session, job_id))

    def log_file(self, _node, _name):
        return self._call(self.world.jobs.report)

    def wake(self):
        self.world.loop.block(0.01)
        if not ((pod := self._pod()) and pod.is_running and pod.waker and pod.is_reachable):
            raise NotConnected(*_SILENT)
        pod.waker.ask(lambda _: None)

    def _pod(self):
        name, _, namespace = self.host.partition(".")
        return self.world.kubelet.find(namespace, name)

    def _call(self, answer, delays=None):
        there, back = delays or self.process.gcs_delays()
        self.world.loop.block(there + 0.01)
        session = _session_of(pod := self._pod())
        if pod and not self.process.reaches(pod):
            self.world.loop.block(2)
            session = None
        if self.process.is_dead or not session:
            raise NotConnected(*_SILENT)
        if self.token() != pod.token:
            raise TokenRefused(403, "Ray's dashboard does not accept the token.")
        result = answer(session)
        self.world.loop.block(back + 0.01)
        if back > _PATIENCE_SECONDS:
            raise DashboardError(*_SILENT)
        return result


def _session_of(pod):
    session = pod.node.session if pod and pod.node else None
    return session if session and session.head is pod and session.dashboard_is_up else None
