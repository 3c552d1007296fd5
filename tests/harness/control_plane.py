"""etcd and kube-apiserver, with RBAC on. They need no root."""

import json
import secrets
import socket
import ssl
import subprocess
import time
import urllib.request
from contextlib import suppress

from tests.harness import tools


def free_port():
    """A port below those that outgoing connections take, since it may be used in another network namespace."""
    while True:
        with suppress(OSError), socket.create_server(("127.0.0.1", 10_300 + secrets.randbelow(19_000))) as server:
            return server.getsockname()[1]


def until(condition, what, seconds=120, pause=0.2):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(pause)
    return result


def make_certificates(folder, addresses, key_identifiers=True):
    """Writes ca.crt, and server.crt and server.key for the addresses."""
    bare = [] if key_identifiers else ["subjectKeyIdentifier=none", "authorityKeyIdentifier=none"]
    names = "subjectAltName=" + ",".join(f"IP:{address}" for address in addresses)
    for name, issuer, extensions in [
        ("ca", [], ["basicConstraints=critical,CA:TRUE", "keyUsage=critical,keyCertSign"]),
        ("server", ["-CA", "ca.crt", "-CAkey", "ca.key"], [names]),
    ]:
        tools.call(
            tools.conda("openssl=3") / "openssl",
            *f"req -config /dev/null -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN={name}".split(),
            *("-keyout", f"{name}.key", "-out", f"{name}.crt", *issuer),
            *(word for extension in extensions + bare for word in ("-addext", extension)),
            cwd=folder,
        )


def write_kubeconfig(path, server, user, ca=None, namespace=None):
    cluster = {"server": server, "disable-compression": True} | ({"certificate-authority": str(ca)} if ca else {})
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "test",
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": user}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": namespace or ""}}],
    }
    path.touch(0o600)
    path.write_text(json.dumps(config))
    return path


def prepare():
    return tools.conda("etcd"), tools.kubernetes("server"), tools.conda("openssl=3")


class ControlPlane:
    def __init__(self, folder, address="127.0.0.1", port=None, key_identifiers=True):
        self.folder, self.address, self.port = folder, address, port or free_port()
        self.url = f"https://[{address}]:{self.port}" if ":" in address else f"https://{address}:{self.port}"
        self._key_identifiers = key_identifiers
        self.token = secrets.token_hex(16)
        self.kubeconfig = folder / "kubeconfig"
        self.processes = {}
        self._etcd = f"http://127.0.0.1:{free_port()}"

    def spawn(self, program, *arguments):
        name = str(program).rpartition("/")[2]
        with open(self.folder / f"{name}.log", "a") as log:
            command = [str(program), *arguments]
            self.processes[name] = subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log)

    def start(self):
        make_certificates(self.folder, {self.address, "127.0.0.1"}, self._key_identifiers)
        (self.folder / "tokens.csv").write_text(f"{self.token},admin,admin,system:masters\n")
        write_kubeconfig(self.kubeconfig, self.url, {"token": self.token}, self.folder / "ca.crt")
        self.spawn(
            tools.conda("etcd") / "etcd",
            "--data-dir=etcd",
            "--unsafe-no-fsync",
            f"--listen-client-urls={self._etcd}",
            f"--advertise-client-urls={self._etcd}",
            f"--listen-peer-urls=http://127.0.0.1:{free_port()}",
        )
        self.start_api_server()

    def start_api_server(self):
        self.spawn(
            tools.kubernetes("server") / "kube-apiserver",
            f"--etcd-servers={self._etcd}",
            f"--bind-address={self.address}",
            f"--advertise-address={self.address}",
            f"--secure-port={self.port}",
            "--endpoint-reconciler-type=none",
            f"--service-cluster-ip-range={'fd00::/112' if ':' in self.address else '10.96.0.0/16'}",
            "--tls-cert-file=server.crt",
            "--tls-private-key-file=server.key",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--kubelet-preferred-address-types=InternalIP",
            "--service-account-key-file=ca.key",
            "--service-account-signing-key-file=ca.key",
            "--service-account-issuer=https://kubernetes.default.svc",
        )
        until(self._ready, f"the API server; its log is in {self.folder}")

    def get(self, path):
        """Gives the body of the API server's answer. It raises OSError if there is none, or if it is an error."""
        tls = ssl.create_default_context(cafile=self.folder / "ca.crt")
        tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=tls))
        request = urllib.request.Request(self.url + path, headers={"Authorization": f"Bearer {self.token}"})
        with opener.open(request, timeout=5) as answer:
            return answer.read()

    def _ready(self):
        try:
            return self.get("/readyz") == b"ok"
        except OSError:
            return False

    def stop(self, *names):
        for name in names or list(self.processes):
            process = self.processes.pop(name)
            process.kill()
            process.wait()
