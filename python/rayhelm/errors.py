"""The errors that reach users without a traceback."""


class RayhelmError(Exception):
    """A fault in the input or the cluster. The message names place, cause and fix."""

    def add(self, advice: str) -> None:
        """Lengthens the message. A new error in its place would lose the type."""
        self.args = (f"{self}{advice}",)


class InvalidInput(RayhelmError):
    """An argument or a file cannot be used as it is."""


class NotFound(RayhelmError):
    """There is no such cluster, run or job."""


class Forbidden(RayhelmError):
    """The caller lacks a right, or Kubernetes does not accept their credentials."""


class Unavailable(RayhelmError):
    """The API server, the operator or a head does not answer, or the cluster is suspended."""


class Timeout(RayhelmError):
    """A wait has used up its `timeout`."""


class RunFailed(RayhelmError):
    """A run has ended in a state other than `Succeeded`."""


class Busy(RayhelmError):
    """The call would end work, so it has changed nothing."""
