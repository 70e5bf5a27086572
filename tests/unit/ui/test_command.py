import sys

import pytest

from rayhelm.cli.commands import ui
from rayhelm.cli.main import main
from rayhelm.errors import RayhelmError


def test_without_the_extra_it_says_what_to_install(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    assert main(["ui"]) == 1
    assert "pip install '.[ui]'" in capsys.readouterr().err


def test_it_listens_on_loopback_and_leaves_only_the_default_port_for_another(monkeypatch):
    with ui.listen(0) as taken:
        host, port = taken.getsockname()
        monkeypatch.setattr(ui, "PORT", port)
        with ui.listen(None) as other:
            assert (host, other.getsockname()[1] == port) == ("127.0.0.1", False)
        for asked in (port, 70000):
            with pytest.raises(RayhelmError, match=f"port {asked}: .* Change --port"):
                ui.listen(asked)
