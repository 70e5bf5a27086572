"""The certificate with which the operator calls a head that has TLS."""

from rayhelm.api.cluster import Cluster
from rayhelm.api.tls import client_files
from rayhelm.clients.gcs import GcsError
from rayhelm.clients.gcs.rpc import Identity, IdentitySource
from rayhelm.clients.kube import SECRETS
from rayhelm.errors import RayhelmError
from rayhelm.operator.runtime.controller import LoopContext

NO_LIBRARY = "TLS needs cryptography 42 or later in the operator's image. Set operator.image."


def identity_source(context: LoopContext, running: Cluster | None) -> IdentitySource | None:
    """`running` is the spec that the head was made from. None without TLS.

    It reads the Secrets once, since the head too keeps what it started with.
    """
    if (files := client_files(running) if running else None) is None:
        return None

    known: list[Identity] = []

    async def read() -> Identity:
        try:
            from rayhelm.certificates import client_identity, files_in

            if not known:
                secrets = {x: files_in(await context.api.get(SECRETS, x)) for x in files.secrets}
                known.append(Identity(*client_identity(files, secrets, context.env.now())))
            return known[0]
        except (RayhelmError, ImportError) as error:
            why = NO_LIBRARY if isinstance(error, ImportError) else str(error)
            raise GcsError(why.rstrip(".")) from error

    return read
