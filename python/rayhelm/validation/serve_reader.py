"""Reads `serve.config`, which may be a map or YAML text."""

from typing import Any

from rayhelm.api.keys import entries
from rayhelm.api.quantity import scalar_text
from rayhelm.api.serve import Serve, ServeConfig
from rayhelm.validation.source import read_documents


def read_serve_config(serve: Serve) -> ServeConfig:
    """Raises SourceError for text that is not YAML."""
    config = serve.config
    if isinstance(config, str):
        config = next((each.data for each in read_documents(config.encode(), "config")), {})
    data = _with_text_variables(config)
    for _, application in entries(data, ("applications",)):
        if isinstance(application, dict):
            application.setdefault("name", "default")
            if application.get("route_prefix") == "":
                application["route_prefix"] = None
    return ServeConfig(data)


def _with_text_variables(value: Any, keys: tuple[str, ...] = ()) -> Any:
    """Ray refuses a variable that YAML has read as a number or a boolean."""
    if isinstance(value, list):
        return [_with_text_variables(each, keys) for each in value]
    if isinstance(value, dict) and not {"args", "user_config"} & set(keys):
        return {key: _with_text_variables(each, (*keys, key)) for key, each in value.items()}
    is_variable = keys[-3:-1] == ("runtime_env", "env_vars") and isinstance(value, int | float)
    return scalar_text(value) if is_variable else value
