"""Reads kubeconfig files with the `kubernetes` package, and mends where it differs from kubectl."""

import ssl
from typing import Any
from urllib.parse import urlsplit

import urllib3
import yaml
from kubernetes.client import Configuration
from kubernetes.client.rest import should_bypass_proxies
from kubernetes.config import ConfigException
from kubernetes.config.dateutil import parse_rfc3339
from kubernetes.config.exec_provider import ExecProvider
from kubernetes.config.kube_config import FileOrData, KubeConfigLoader, KubeConfigMerger

from rayhelm.clients.kube.credentials import Credentials, trusting
from rayhelm.errors import Forbidden, InvalidInput

_MALFORMED = (ConfigException, OSError, ValueError, KeyError, TypeError, AttributeError)
_PROXY_SCHEMES = ("http", "https", "socks5", "socks5h")


def read(paths: str, context: str | None) -> Credentials:
    try:
        return _from_files(KubeConfigMerger(paths), context)
    except yaml.YAMLError as error:
        # The parser's own message quotes the line, which may hold a token.
        raise InvalidInput(f"The kubeconfig {paths} is not valid YAML.") from error
    except _MALFORMED as error:
        raise InvalidInput(f"Cannot use {paths}: {_one_line(error)}") from error


def _from_files(files: Any, context: str | None) -> Credentials:
    # kubectl takes the first file's current context; the library would take the last one's.
    current = (file.get("current-context") for file in files.config_files.values())
    context = context or next(filter(None, current), None)
    known = [entry["name"] for entry in files.config.value["contexts"]]
    if context not in known:
        fault = f"no context {context}" if context else "no current context"
        raise InvalidInput(
            f"The kubeconfig has {fault}. Give --context one of: {', '.join(known) or '(none)'}."
        )
    configuration = Configuration()
    loader = _Loader(
        files.config, context, config_base_path=None, config_persister=files.save_changes
    )
    loader.load_and_set(configuration)

    def authorization() -> dict[str, str]:
        try:
            settings = configuration.auth_settings().values()
        except ConfigException as error:
            raise Forbidden(f"Cannot refresh the Kubernetes credentials: {error}") from error
        return {entry["key"]: entry["value"].strip() for entry in settings}

    return Credentials(
        host=configuration.host,
        namespace=loader.current_context["context"].get("namespace") or "default",
        tls=_tls(configuration),
        authorization=authorization,
        context=context,
        server_name=configuration.tls_server_name,
        proxy=_proxy(configuration, getattr(loader, "proxy", None)),
        configuration=configuration,
    )


def _tls(configuration: Any) -> ssl.SSLContext:
    context = trusting(configuration.ssl_ca_cert)
    if not configuration.verify_ssl:
        urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    if configuration.cert_file:
        context.load_cert_chain(configuration.cert_file, configuration.key_file)
    return context


def _proxy(configuration: Any, proxy_url: str | None) -> str | None:
    """NO_PROXY holds for the environment's proxy, and not for the kubeconfig's own."""
    exempt = should_bypass_proxies(configuration.host, configuration.no_proxy or "")
    proxy = proxy_url or (None if exempt else configuration.proxy)
    if not proxy:
        return None
    url = urlsplit(proxy if "://" in proxy else f"http://{proxy}")
    if url.scheme not in _PROXY_SCHEMES or not url.hostname or url.port == 0:
        # The URL itself may hold a password.
        place = "The kubeconfig's proxy-url" if proxy_url else "The proxy in the environment"
        raise InvalidInput(f"{place} is not usable. Write http://, https:// or socks5://HOST:PORT.")
    # kubectl leaves it to a SOCKS proxy to resolve the server's name.
    return url._replace(scheme="socks5h" if url.scheme == "socks5" else url.scheme).geturl()


class _Loader(KubeConfigLoader):  # type: ignore[misc]
    def _load_from_exec_plugin(self) -> bool:
        """The library's own logs a failure, and goes on with no credentials."""
        has_certificate = any(key.startswith("client-certificate") for key in self._user.value)
        if not self._user.safe_get("exec") or has_certificate:
            return False
        status = self._run_plugin(self._user["exec"])
        if status.get("token"):
            self.token = f"Bearer {status['token']}"
        if status.get("clientCertificateData"):
            self.cert_file, self.key_file = (
                FileOrData(status, None, key, base64_file_content=False).as_file()
                for key in ("clientCertificateData", "clientKeyData")
            )
        if status.get("expirationTimestamp"):
            self.expiry = parse_rfc3339(status["expirationTimestamp"])
        return True

    def _run_plugin(self, plugin: Any) -> dict[str, Any]:
        provider = ExecProvider(plugin, self._get_base_path(self._user.path), self._cluster)
        fix = "Log in again, and see that kubectl works."
        try:
            status = dict(provider.run() or {})
        except FileNotFoundError:
            cause = "is not installed"
            fix = _one_line(plugin.safe_get("installHint") or "Install it, or put it on PATH.")
        except AttributeError:
            # The library trips over a plugin that failed with the terminal as its standard error.
            cause = "failed"
        except _MALFORMED as error:
            cause = f"failed: {_one_line(error).removeprefix('exec: ').rstrip('.')}"
        else:
            has_pair = status.get("clientCertificateData") and status.get("clientKeyData")
            if status.get("token") or has_pair:
                return status
            cause = "gave neither a token nor a certificate with its key"
        raise Forbidden(f"The kubeconfig's credential plugin {plugin['command']} {cause}. {fix}")


def _one_line(text: object) -> str:
    return " ".join(str(text).split())
