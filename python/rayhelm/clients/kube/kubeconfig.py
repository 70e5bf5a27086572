"""Reads kubeconfig files as kubectl does.

The `kubernetes` package could, but importing it takes longer than all else that a command does.
"""

import os
import ssl
import tempfile
from base64 import b64decode
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import urllib3
import yaml

from rayhelm.clients.kube.credentials import Credentials, trusting
from rayhelm.clients.kube.plugin import Plugin
from rayhelm.errors import UserError

_MALFORMED = (OSError, ValueError, KeyError, TypeError, AttributeError)
_PROXY_SCHEMES = ("http", "https", "socks5", "socks5h")

Authorization = Callable[[], dict[str, str]]


@dataclass(frozen=True)
class _Entry:
    """A context, a cluster or a user."""

    settings: dict[str, Any]
    folder: Path
    """Where its relative paths start."""

    def pem(self, key: str) -> bytes | None:
        if data := self.settings.get(f"{key}-data"):
            return b64decode(data)
        return (self.folder / self.settings[key]).read_bytes() if self.settings.get(key) else None


def read(paths: str, context: str | None) -> Credentials:
    try:
        return _from_files(paths, context)
    except yaml.YAMLError as error:
        # The parser's own message quotes the line, which may hold a token.
        raise UserError(f"The kubeconfig {paths} is not valid YAML.") from error
    except KeyError as error:
        raise UserError(f"Cannot use {paths}: it lacks {error}.") from error
    except _MALFORMED as error:
        raise UserError(f"Cannot use {paths}: {' '.join(str(error).split())}") from error


def _from_files(paths: str, context: str | None) -> Credentials:
    listed = (Path(path).expanduser() for path in paths.split(os.pathsep) if path)
    files = {path: yaml.safe_load(path.read_bytes()) or {} for path in listed if path.exists()}
    if not any(files.values()):
        raise ValueError("the file is empty.")
    current = (file.get("current-context") for file in files.values())
    context = context or next(filter(None, current), None)
    contexts = _entries(files, "context")
    if context not in contexts:
        fault = f"no context {context}" if context else "no current context"
        known = ", ".join(contexts) or "(none)"
        raise UserError(f"The kubeconfig has {fault}. Give --context one of: {known}.")
    chosen = contexts[context].settings
    cluster = _entries(files, "cluster")[chosen["cluster"]]
    user = _entries(files, "user").get(chosen.get("user", ""), _Entry({}, Path()))
    pair = user.pem("client-certificate"), user.pem("client-key")
    if user.settings.get("exec") and not (pair[0] or _has_token(user)):
        plugin = Plugin(user.settings["exec"], user.folder, cluster.settings)
        authorization, pair = plugin.authorization, plugin.certificate_and_key()
    elif user.settings.get("auth-provider"):
        authorization = _from_provider(paths, context)
    else:
        authorization = _written(user)
    host = cluster.settings["server"].rstrip("/")
    return Credentials(
        host=host,
        namespace=chosen.get("namespace") or "default",
        tls=_tls(cluster, *pair),
        authorization=authorization,
        context=context,
        server_name=cluster.settings.get("tls-server-name"),
        proxy=_proxy(host, cluster.settings.get("proxy-url")),
    )


def _entries(files: dict[Path, Any], kind: str) -> dict[str, _Entry]:
    """Of several with one name, the first counts."""
    found: dict[str, _Entry] = {}
    for path, file in files.items():
        for each in file.get(f"{kind}s") or []:
            found.setdefault(each["name"], _Entry(each.get(kind) or {}, path.parent))
    return found


def _has_token(user: _Entry) -> bool:
    return bool(user.settings.get("token") or user.settings.get("tokenFile"))


def _written(user: _Entry) -> Authorization:
    settings = user.settings

    def authorization() -> dict[str, str]:
        if _has_token(user):
            token = settings.get("token") or (user.folder / settings["tokenFile"]).read_text()
            return {"authorization": f"Bearer {str(token).strip()}"}
        login = settings.get("username") and f"{settings['username']}:{settings.get('password')}"
        return urllib3.make_headers(basic_auth=login)

    return authorization


def _from_provider(paths: str, context: str) -> Authorization:
    """OIDC without a plugin. The package refreshes the token, and writes it back to the file."""
    from kubernetes.client import Configuration
    from kubernetes.config import ConfigException, load_kube_config

    configuration = Configuration()
    try:
        load_kube_config(paths, context, configuration)
    except ConfigException as error:
        raise ValueError(error) from error

    def authorization() -> dict[str, str]:
        try:
            settings = configuration.auth_settings().values()
        except ConfigException as error:
            raise UserError(f"Cannot refresh the Kubernetes credentials: {error}") from error
        return {entry["key"]: entry["value"].strip() for entry in settings}

    return authorization


def _tls(cluster: _Entry, certificate: bytes | None, key: bytes | None) -> ssl.SSLContext:
    # `ssl` takes a key only from a file. Nobody else may enter this folder.
    with tempfile.TemporaryDirectory() as folder:

        def saved(name: str, pem: bytes | None) -> str | None:
            return str(path) if pem and (path := Path(folder, name)).write_bytes(pem) else None

        context = trusting(saved("authority", cluster.pem("certificate-authority")))
        if own := saved("certificate", certificate):
            context.load_cert_chain(own, saved("key", key))
    if cluster.settings.get("insecure-skip-tls-verify"):
        urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    return context


def _proxy(host: str, proxy_url: str | None) -> str | None:
    proxy = proxy_url or _proxy_of_environment(host)
    if not proxy:
        return None
    url = urlsplit(proxy if "://" in proxy else f"http://{proxy}")
    if url.scheme not in _PROXY_SCHEMES or not url.hostname or url.port == 0:
        # The URL itself may hold a password.
        place = "The kubeconfig's proxy-url" if proxy_url else "The proxy in the environment"
        raise UserError(f"{place} is not usable. Write http://, https:// or socks5://HOST:PORT.")
    # kubectl leaves it to a SOCKS proxy to resolve the server's name.
    return url._replace(scheme="socks5h" if url.scheme == "socks5" else url.scheme).geturl()


def _proxy_of_environment(host: str) -> str | None:
    """NO_PROXY holds for this one, and not for the kubeconfig's own."""
    if not any(name.lower() in ("https_proxy", "http_proxy", "all_proxy") for name in os.environ):
        return None
    from kubernetes.client import Configuration
    from kubernetes.client.rest import should_bypass_proxies

    found = Configuration(host)
    return None if should_bypass_proxies(host, found.no_proxy or "") else found.proxy
