"""How a call to Ray fails."""


class GcsError(Exception):
    """The GCS did not answer, or answered with a fault."""


class GcsTokenRefused(GcsError):
    """The GCS wants another token, or none."""


class RayletUnreachable(GcsError):
    """A node's raylet could not be asked, though the GCS may be well."""


class UnknownCall(GcsError):
    """This Ray is older than the call."""
