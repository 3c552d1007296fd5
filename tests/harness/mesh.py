"""A stand-in for a service mesh: a webhook that adds a proxy to each pod that does not opt out, as Istio does."""

import base64
import json
import ssl
import subprocess
import sys
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

from tests.harness import tools
from tests.harness.control_plane import make_certificates, until
from tests.harness.kube import RESTRICTED

# Succeeds only in a pod whose proxy is up.
REACH_PROXY = "wget -q -O /dev/null http://127.0.0.1:15001/sh"
PROXY = {
    "name": "proxy",
    "image": "busybox:1.37",
    "command": ["sh", "-c", "trap 'exit 0' TERM; httpd -f -p 127.0.0.1:15001 -h /bin & wait"],
    "startupProbe": {"exec": {"command": ["sh", "-c", REACH_PROXY]}, "periodSeconds": 1, "failureThreshold": 60},
    "securityContext": RESTRICTED,
}


@contextmanager
def injecting(kube, folder):
    """For the pods of one namespace."""
    if not kube.enter:
        raise tools.Unavailable("the API server of a named cluster cannot reach a webhook on this machine")
    make_certificates(folder, ["127.0.0.1"])
    with kube.start(sys.executable, "-m", __name__, folder, cwd=tools.ROOT, stderr=subprocess.DEVNULL) as server:
        try:
            kube.create(_webhook(kube.namespace, int(server.stdout.readline()), (folder / "ca.crt").read_bytes()))
            until(lambda: _is_in_force(kube), "the webhook")
            yield
        finally:
            server.kill()
            kube.kubectl("delete", "mutatingwebhookconfiguration", kube.namespace, "--ignore-not-found")


def _webhook(namespace, port, authority):
    webhook = {
        "name": "mesh.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE"]}],
        "clientConfig": {"url": f"https://127.0.0.1:{port}", "caBundle": base64.b64encode(authority).decode()},
    }
    kind = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration"}
    return kind | {"metadata": {"name": namespace}, "webhooks": [webhook]}


def _is_in_force(kube):
    spec = {"containers": [PROXY | {"name": "main"}]}
    pod = json.dumps({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "probe"}, "spec": spec})
    dry_run = ["create", "-f-", "--dry-run=server", "-o=jsonpath={.spec.containers[*].name}"]
    return "proxy" in kube.run("kubectl", "-n", kube.namespace, *dry_run, stdin=pod).out


def _changes(pod):
    if pod["metadata"].get("labels", {}).get("sidecar.istio.io/inject") == "false":
        return []
    if pod["metadata"].get("annotations", {}).get("sidecar.istio.io/nativeSidecar") == "true":
        return [{"op": "add", "path": "/spec/initContainers/0", "value": PROXY | {"restartPolicy": "Always"}}]
    return [{"op": "add", "path": "/spec/containers/-", "value": PROXY}]


class _Injector(BaseHTTPRequestHandler):
    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = review.pop("request")
        patch = base64.b64encode(json.dumps(_changes(request["object"])).encode()).decode()
        review["response"] = {"uid": request["uid"], "allowed": True, "patchType": "JSONPatch", "patch": patch}
        body = json.dumps(review).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


if __name__ == "__main__":
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(f"{sys.argv[1]}/server.crt", f"{sys.argv[1]}/server.key")
    listener = HTTPServer(("127.0.0.1", 0), _Injector)
    listener.socket = tls.wrap_socket(listener.socket, server_side=True)
    print(listener.server_port, flush=True)
    listener.serve_forever()
