"""The `rayhelm` command, which adds the verb of each call to the API server to the named file."""

import sys
from pathlib import Path
from typing import Any
from unittest.mock import patch

from rayhelm.cli.main import main
from rayhelm.clients.kube.errors import Action
from rayhelm.clients.kube.transport import Transport

if __name__ == "__main__":
    send = Transport.send
    with Path(sys.argv[1]).open("w", buffering=1) as calls:

        def counting(transport: Transport, action: Action, *words: Any, **options: Any) -> Any:
            calls.write(f"{action.verb}\n")
            return send(transport, action, *words, **options)

        with patch.object(Transport, "send", counting):
            sys.exit(main(sys.argv[2:]))
