"""Finds the API server and proves who we are, as kubectl would. The one module that knows the Kubernetes client.

The client is imported late, and only for a kubeconfig, because that takes longer than all the rest of a hook.
"""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple
from urllib.parse import quote, unquote, urlsplit

from receipt.errors import Unreadable

_POD_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"
_TOKEN = {"token", "tokenFile"}
_PASSWORD = {"username", "password"}
_CERTIFICATE = {"client-certificate", "client-certificate-data"}

Fields = dict[str, Any]


class Response(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes


class _PodAccount:
    """What the client's Configuration would hold for a pod's own account."""

    verify_ssl = True
    ssl_ca_cert = f"{_POD_ACCOUNT}/ca.crt"
    cert_file = key_file = tls_server_name = None
    proxy = None  # A pod's proxy variables are meant for the outside world.
    connection_pool_maxsize = 100

    def __init__(self) -> None:
        host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ.get("KUBERNETES_SERVICE_PORT")
        if not (host and port):
            raise ValueError("KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT are not both set.")
        self.host = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
        for needed in ("token", "ca.crt"):
            _account_file(needed)

    def get_api_key_with_prefix(self, identifier: str, alias: str) -> str:
        return f"Bearer {_account_file('token')}"


def _account_file(name: str) -> str:
    with open(f"{_POD_ACCOUNT}/{name}") as file:
        if not (text := file.read().strip()):
            raise ValueError(f"{file.name} is empty.")
    return text


class Connection:
    """Raises Unreadable for a field that it cannot honour, and lets through whatever a malformed file causes."""

    def __init__(self, kubeconfig: str | None, context: str | None) -> None:
        self.namespace = "default"
        self._settings: Any
        self._impersonation: list[tuple[str, str]] = []
        paths = kubeconfig or os.environ.get("KUBECONFIG") or os.path.expanduser("~/.kube/config")
        if any(map(os.path.exists, paths.split(os.pathsep))):
            self._load_kubeconfig(paths, context)
        elif kubeconfig or context or "KUBERNETES_SERVICE_HOST" not in os.environ:
            raise FileNotFoundError(f"there is no kubeconfig at {paths}.")
        else:
            self._load_service_account()
        self._pool = _pool(self._settings)

    def send(self, method: str, path: str, headers: dict[str, str], body: str | None, timeout: float) -> Response:
        from urllib3 import HTTPHeaderDict

        sent = HTTPHeaderDict(headers)
        for name, value in self._impersonation:
            # The server reads UTF-8, and Python writes headers in Latin-1.
            sent.add(name, value.encode().decode("latin-1"))
        # Asking for the token each time picks up one that was rotated.
        if token := self._settings.get_api_key_with_prefix("BearerToken", alias="authorization"):
            sent["Authorization"] = token.strip()
        url = self._settings.host + path
        response = self._pool.request(method, url, body=body, headers=sent, timeout=timeout, retries=False)
        return Response(response.status, response.headers, response.data)

    def _load_service_account(self) -> None:
        self._settings = _PodAccount()
        if os.path.exists(f"{_POD_ACCOUNT}/namespace"):
            self.namespace = _account_file("namespace")

    def _load_kubeconfig(self, paths: str, context_name: str | None) -> None:
        from kubernetes.client import Configuration
        from kubernetes.config import kube_config

        self._settings = Configuration()
        client: Any = kube_config
        merged = client.KubeConfigMerger(paths)
        # kubectl takes the first file's current context, and the client the last one's.
        current = (merged.config_files[path].get("current-context") for path in merged.paths)
        context_name = context_name or next(filter(None, current), None)
        if not context_name:
            raise ValueError("the kubeconfig has no current-context.")
        context, _ = _entry(merged, "context", context_name)
        self.namespace = context.get("namespace", "default")
        cluster, cluster_file = _entry(merged, "cluster", context.get("cluster", ""))
        user, user_file = _entry(merged, "user", context["user"]) if "user" in context else ({}, cluster_file)

        _check_cluster(cluster)
        _check_user(user)
        user = _as_kubectl_reads(user, os.path.dirname(os.path.abspath(user_file)))
        self._impersonation = _impersonation(user)

        # The loader gets copies, because it saves a refreshed token to the user's files, and any other change with it.
        chosen = {
            "contexts": [{"name": "chosen", "context": {"cluster": "chosen", "user": "chosen"}}],
            "clusters": [client.ConfigNode("cluster", {"name": "chosen", "cluster": cluster}, cluster_file)],
            "users": [client.ConfigNode("user", {"name": "chosen", "user": user}, user_file)],
        }
        loader = client.KubeConfigLoader(chosen, "chosen", config_base_path=None, config_persister=merged.save_changes)
        loader.load_and_set(self._settings)
        if "proxy-url" in cluster:
            self._settings.no_proxy = ""  # NO_PROXY limits the proxy variables only.

        # After any of these has failed, the loader goes on without it, as someone else.
        has_token = "BearerToken" in self._settings.api_key
        if "exec" in user and not (has_token or self._settings.cert_file):
            raise _refusal("exec", "gave no credentials", f"Check that {user['exec'].get('command')} runs, and log in.")
        for field in ("auth-provider", "tokenFile"):
            if field in user and not has_token:
                raise _refusal(field, "gave no token", "Log in again.")


def _refusal(field: str, problem: str, remedy: str) -> Unreadable:
    return Unreadable(f"The kubeconfig's {field} {problem}.", remedy)


def _entry(merged: Any, kind: str, name: str) -> tuple[Fields, str]:
    """The fields that are set in a named context, cluster or user, and the file that holds it."""
    for node in merged.config.value[f"{kind}s"]:
        if node["name"] == name:
            fields = node.value.get(kind) or {}
            return {key: value for key, value in fields.items() if value}, node.path
    raise ValueError(f"the kubeconfig has no {kind} named {name!r}.")


def _check_cluster(cluster: Fields) -> None:
    if not cluster.get("server", "").startswith(("https://", "http://")):
        raise _refusal("server", "is not a URL", "Write it as https://HOST:PORT.")
    if not isinstance(cluster.get("insecure-skip-tls-verify", False), bool):
        raise _refusal("insecure-skip-tls-verify", "is not true or false", "Write it without quotes.")
    if "proxy-url" in cluster and urlsplit(cluster["proxy-url"]).scheme not in ("http", "https", "socks5", "socks5h"):
        raise _refusal("proxy-url", "has an unknown scheme", "Begin it with http://, https:// or socks5://.")


def _check_user(user: Fields) -> None:
    if "auth-provider" in user and (name := user["auth-provider"].get("name")) not in ("oidc", "gcp"):
        raise _refusal("auth-provider", f"{name!r} is not supported", "Use that provider's exec plugin.")
    if len(_PASSWORD & user.keys()) == 1:
        raise _refusal("username and password", "are not both set", "Set both, or neither.")
    for one, other in [(_TOKEN, _PASSWORD), ({"auth-provider"}, {"exec", *_TOKEN, *_PASSWORD})]:
        if one & user.keys() and other & user.keys():
            fields = ", ".join(sorted((one | other) & user.keys()))
            raise _refusal("user", f"has more than one way to log in: {fields}", "Keep one.")
    for field in ("as-uid", "as-groups", "as-user-extra"):
        if field in user and "as" not in user:
            raise _refusal(field, "names no user to act as", "Set 'as' too.")


def _as_kubectl_reads(user: Fields, folder: str) -> Fields:
    """Leaves out what kubectl would not use and the client would."""
    user = dict(user)
    if "tokenFile" in user and os.path.exists(os.path.join(folder, user["tokenFile"])):
        user.pop("token", None)
    if (_TOKEN | _PASSWORD | _CERTIFICATE) & user.keys():
        user.pop("exec", None)
    # A relative path starts at the user's file. The client would start at the cluster's.
    if "exec" in user and os.sep in user["exec"].get("command", ""):
        user["exec"] = user["exec"] | {"command": os.path.join(folder, user["exec"]["command"])}
    return user


def _impersonation(user: Fields) -> list[tuple[str, str]]:
    """The headers for the fields that the client does not read."""
    wanted = [
        ("as", "Impersonate-User", [user["as"]] if "as" in user else []),
        ("as-uid", "Impersonate-Uid", [user["as-uid"]] if "as-uid" in user else []),
        ("as-groups", "Impersonate-Group", user.get("as-groups", [])),
    ]
    for key, values in user.get("as-user-extra", {}).items():
        wanted.append((f"as-user-extra.{key}", f"Impersonate-Extra-{quote(key, safe='')}", values))
    headers = []
    for field, header, values in wanted:
        if not isinstance(values, list):
            raise _refusal(field, "is not a list", "Put it in square brackets.")
        if not all(isinstance(value, str) for value in values):
            raise _refusal(field, "is not text", "Put it in quotes.")
        headers += [(header, value) for value in values]
    return headers


def _bypasses_proxy(settings: Any) -> bool:
    from kubernetes.client import rest

    return bool(rest.should_bypass_proxies(settings.host, no_proxy=settings.no_proxy or ""))


def _pool(settings: Any) -> Any:
    """The client's own pool would drop a proxy's user name and password."""
    import ssl

    import urllib3

    verify = ssl.CERT_REQUIRED if settings.verify_ssl else ssl.CERT_NONE
    tls = urllib3.util.create_urllib3_context(cert_reqs=verify)
    # From Python 3.13 on, this flag rejects the CAs of older clusters, which lack key identifiers.
    tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if not settings.ssl_ca_cert:
        tls.load_default_certs()
    options = {
        "ssl_context": tls,
        "cert_reqs": verify,
        "ca_certs": settings.ssl_ca_cert,
        "cert_file": settings.cert_file,
        "key_file": settings.key_file,
        "server_hostname": settings.tls_server_name,
        "maxsize": settings.connection_pool_maxsize,
    }
    if not settings.proxy or _bypasses_proxy(settings):
        return urllib3.PoolManager(**options)

    proxy = urlsplit(settings.proxy if "://" in settings.proxy else f"http://{settings.proxy}")
    address = proxy.netloc.rpartition("@")[2]
    username, password = unquote(proxy.username or ""), unquote(proxy.password or "")
    if proxy.scheme in ("socks5", "socks5h"):
        from urllib3.contrib.socks import SOCKSProxyManager

        # As with kubectl, it is the proxy that looks up the server's name.
        return SOCKSProxyManager(f"socks5h://{address}", username or None, password or None, **options)
    login = urllib3.make_headers(proxy_basic_auth=f"{username}:{password}") if username else None
    return urllib3.ProxyManager(f"{proxy.scheme}://{address}", proxy_headers=login, **options)
