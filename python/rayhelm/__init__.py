"""Autoscaling Ray on Kubernetes from one Helm values file.

The Python API loads on first use, so that the import is quick. `__init__.pyi` has its types.
"""

import importlib

_NAMES = {
    "sdk.entry_points": "cluster clusters run runs get_run",
    "sdk.cluster": "Cluster",
    "sdk.connection": "Connection",
    "sdk.history": "RunSummary",
    "sdk.run": "Run",
    "sdk.spending": "Cost",
    "sdk.status": "Status",
    "errors": "RayhelmError Busy Forbidden InvalidInput NotFound RunFailed Timeout Unavailable",
}
_MODULES = {name: module for module, names in _NAMES.items() for name in names.split()}
__all__ = list(_MODULES)


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'rayhelm' has no attribute {name!r}")
    return getattr(importlib.import_module(f"rayhelm.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
