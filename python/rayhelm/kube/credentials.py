"""Finds the API server and the credentials for it, in kubectl's order."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from kubernetes.client import Configuration
from kubernetes.config import ConfigException, load_incluster_config
from kubernetes.config.incluster_config import SERVICE_HOST_ENV_NAME, SERVICE_TOKEN_FILENAME
from kubernetes.config.kube_config import KubeConfigLoader, KubeConfigMerger

from rayhelm.errors import UserError


@dataclass(frozen=True)
class Credentials:
    configuration: Any
    namespace: str
    context: str | None


def load(context: str | None, kubeconfig: str | None) -> Credentials:
    """Reads the kubeconfig files or, in a pod that has none, the ServiceAccount."""
    paths = kubeconfig or os.environ.get("KUBECONFIG") or "~/.kube/config"
    configuration = Configuration()
    try:
        files = KubeConfigMerger(paths)
        if files.config is not None:
            return _from_files(files, context, configuration)
        if context is None and SERVICE_HOST_ENV_NAME in os.environ:
            paths = "this pod's ServiceAccount"
            load_incluster_config(configuration)
            namespace = Path(SERVICE_TOKEN_FILENAME).with_name("namespace").read_text()
            return Credentials(configuration, namespace.strip(), None)
    except yaml.YAMLError as error:
        # The parser's own message quotes the line, which may hold a token.
        raise UserError(f"The kubeconfig {paths} is not valid YAML.") from error
    except (ConfigException, OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise UserError(f"Cannot use {paths}: {' '.join(str(error).split())}") from error
    raise UserError(f"There is no kubeconfig at {paths}. Set KUBECONFIG to your cluster's.")


def _from_files(files: Any, context: str | None, configuration: Any) -> Credentials:
    # kubectl takes the first file's current context; the library would take the last one's.
    current = (file.get("current-context") for file in files.config_files.values())
    context = context or next(filter(None, current), None)
    known = [entry["name"] for entry in files.config.value["contexts"]]
    if context not in known:
        fault = f"no context {context}" if context else "no current context"
        raise UserError(
            f"The kubeconfig has {fault}. Give --context one of: {', '.join(known) or '(none)'}."
        )
    loader = KubeConfigLoader(
        files.config, context, config_base_path=None, config_persister=files.save_changes
    )
    loader.load_and_set(configuration)
    namespace = loader.current_context["context"].get("namespace") or "default"
    return Credentials(configuration, namespace, context)
