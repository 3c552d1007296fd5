"""Drives a cluster as a user would: with kubectl, helm and our own programs."""

import ast
import json
import os
import re
import secrets
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import yaml

from tests.harness import images, keeper, programs, tools
from tests.harness.control_plane import until, write_kubeconfig

NAMED_CLUSTER = "UPGRADE_GATE_TEST_KUBECONFIG"
# A container named "task" runs this until `release_held_task`.
HELD_TASK = "until [ -e /dev/shm/go ]; do sleep 0.5; done"
# A container's securityContext that Pod Security `restricted` admits.
RESTRICTED = {"runAsNonRoot": True, "runAsUser": 65534, "allowPrivilegeEscalation": False}
RESTRICTED |= {"capabilities": {"drop": ["ALL"]}, "seccompProfile": {"type": "RuntimeDefault"}}


def _filled(command, blanks):
    for blank, value in blanks.items():
        command = command.replace(blank, str(value))
    return command


@dataclass
class Result:
    status: int
    out: str
    err: str
    # The result of each hook Job that ran meanwhile, where a helper has gathered them.
    hooks: list = field(default_factory=list)

    @property
    def text(self):
        # Helm 4 prints a hook's log as one quoted string.
        return self.out + re.sub(r'msg=("(?:\\.|[^"\\])*")', lambda match: ast.literal_eval(match[1]), self.err)

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def codes(self):
        """Each finding of a JSON report, with its severity."""
        return {finding["code"]: finding["severity"] for finding in self.json["findings"]}

    def advised(self, containing, **blanks):
        """The first command in a precheck's refusal that contains a phrase, with its blanks filled in."""
        commands = [command for command in re.findall("`([^`]+)`", self.text) if containing in command]
        assert commands, self.text
        return _filled(commands[0], blanks)

    def printed(self, containing, **blanks):
        """The first command of a remedy that contains a phrase, with its blanks filled in."""
        lines = [
            line
            for line in re.findall(
                "(?m)^  +((?:kubectl|helm|stack-preflight check|--set|--reset-then-reuse-values) .*)", self.text
            )
            if containing in line
        ]
        assert lines, self.text
        return _filled(lines[0], blanks)

    def setting(self, containing, **blanks):
        """The first line of YAML for a stack's values that contains a phrase, with its blanks filled in."""
        lines = [line for line in re.findall(r"upgradeGate: \{[^`\n]*", self.text) if containing in line]
        assert lines, self.text
        return _filled(lines[0], blanks)

    def ok(self):
        assert self.status == 0, self.text
        return self

    def failed(self, *phrases):
        assert self.status != 0, self.text
        for phrase in phrases:
            assert phrase in self.text, self.text
        return self


@dataclass(frozen=True)
class Kube:
    kubeconfig: Path
    # Puts a command into the cluster's network namespace.
    enter: tuple = ()
    namespace: str = "default"
    helm_version: str = tools.HELM_3
    # Whether `run` spares our programs their imports.
    forks: bool = False

    @classmethod
    def api_server(cls):
        return cls(keeper.start("api") / "kubeconfig")

    @classmethod
    def whole_cluster(cls):
        if named := os.environ.get(NAMED_CLUSTER):
            return cls(Path(named).resolve())
        return cls._inside(keeper.start("node"))

    @classmethod
    @contextmanager
    def unshared_cluster(cls):
        """For a test that changes the node. It has only the image busybox."""
        if NAMED_CLUSTER in os.environ:
            raise tools.Unavailable("the nodes of a named cluster are shared with other tests")
        folder = keeper.start(f"node.{secrets.token_hex(2)}")
        try:
            yield cls._inside(folder)
        finally:
            os.kill(int((folder / "pid").read_text()), signal.SIGKILL)

    @classmethod
    def _inside(cls, folder):
        return cls(folder / "kubeconfig", ("nsenter", "--net", "--target", (folder / "pid").read_text()))

    def load_images(self, version):
        """Gives the node the images of an earlier release."""
        with tempfile.TemporaryDirectory(dir=self.kubeconfig.parent) as folder:
            for archive in images.export_release(Path(folder), version):
                tools.call(*self.enter, "--mount", "ctr", "--namespace=k8s.io", "images", "import", archive)

    def in_new_namespace(self, name=None, restricted=False):
        """Waits for nothing: with no controller manager, a namespace never gets its default account."""
        kube = replace(self, namespace=name or f"t-{secrets.token_hex(4)}")
        labels = {"pod-security.kubernetes.io/enforce": "restricted"} if restricted else {}
        labels["upgrade-gate/test"] = "true"
        kube.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": kube.namespace, "labels": labels}})
        return kube

    def environment(self):
        folders = [tools.helm(self.helm_version).parent, tools.kubernetes("client"), Path(sys.executable).parent]
        path = os.pathsep.join([*map(str, folders), os.environ["PATH"]])
        return os.environ | {"PATH": path, "KUBECONFIG": str(self.kubeconfig)}

    def start(self, *command, env=None, **options):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE) | options
        return subprocess.Popen(
            [*self.enter, *map(str, command)], env=self.environment() | (env or {}), text=True, **pipes
        )

    def run(self, *command, stdin=None, **options):
        if self.forks and command[0] in programs.MODULES and stdin is None:
            env = self.environment() | options.get("env", {})
            return Result(*programs.run(list(map(str, command)), env, options.get("cwd"), seconds=600))
        with self.start(*command, **options) as process:
            try:
                out, err = process.communicate(stdin, timeout=600)
            finally:
                process.kill()
        return Result(process.returncode, out, err)

    def kubectl(self, *arguments, stdin=None):
        return self.run("kubectl", "-n", self.namespace, *arguments, stdin=stdin).ok().out

    def helm(self, *arguments):
        return self.run("helm", "-n", self.namespace, *arguments)

    def stored(self, part):
        """The objects in the "hooks" or the "manifest" of the newest revision of acme."""
        return [one for one in yaml.safe_load_all(self.helm("get", part, "acme").ok().out) if one]

    def program(self, name, *arguments, **options):
        return self.run(name, "-n", self.namespace, *arguments, **options)

    def create(self, *manifests):
        self.kubectl("create", "-f-", stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": manifests}))

    def get(self, *arguments):
        """The object, the list of objects, or None."""
        found = json.loads(self.kubectl("get", *arguments, "--ignore-not-found", "-o", "json") or "null")
        return found["items"] if found and found["kind"] == "List" else found

    def set_status(self, kind, name, **status):
        """Plays the part of a controller or a kubelet, on an API server that has neither."""
        self.kubectl("patch", kind, name, "--subresource=status", "--type=merge", "-p", json.dumps({"status": status}))

    def receipt(self, instance="acme"):
        return (self.get("configmap", f"{instance}-upgrade-receipt") or {}).get("data", {})

    def put_receipt(self, instance="acme", **data):
        metadata = {"name": f"{instance}-upgrade-receipt"}
        self.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data})

    def state(self, migration, instance="acme"):
        text = self.receipt(instance).get(f"migration.{migration}", "pending")
        return json.loads(text)["state"] if text.startswith("{") else text

    def await_state(self, migration, state, instance="acme"):
        until(lambda: self.state(migration, instance) == state, f"{migration} to be {state}", 180, pause=2)

    def release_held_task(self):
        def pod_name():
            for pod in self.get("pods") or []:
                states = pod["status"].get("initContainerStatuses", []) + pod["status"].get("containerStatuses", [])
                if any(state["name"] == "task" and "running" in state["state"] for state in states):
                    return pod["metadata"]["name"]
            return None

        self.kubectl("exec", until(pod_name, "the task", pause=1), "-c", "task", "--", "touch", "/dev/shm/go")

    def with_rules(self, folder, *rules, name="limited"):
        """The same cluster, as an account that has only these rights in this namespace."""
        self.kubectl("create", "serviceaccount", name)
        self.grant(name, *rules)
        user = {"token": self.kubectl("create", "token", name).strip()}
        cluster = json.loads(self.kubeconfig.read_text())["clusters"][0]["cluster"]
        path = write_kubeconfig(
            folder / f"{name}.kubeconfig", cluster["server"], user, cluster["certificate-authority"]
        )
        return replace(self, kubeconfig=path)

    def grant(self, account, *rules, home=None):
        head = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": f"r-{secrets.token_hex(4)}"}}
        subject = {"kind": "ServiceAccount", "name": account, "namespace": home or self.namespace}
        role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": head["metadata"]["name"]}
        self.create(
            head | {"kind": "Role", "rules": rules},
            head | {"kind": "RoleBinding", "roleRef": role, "subjects": [subject]},
        )

    def only_by_flags(self, folder):
        """A user whom this cluster turns away, and the flags that let them in. It takes both flags to get in."""
        config = json.loads(self.kubeconfig.read_text())
        (context,) = config["contexts"]
        stranger = {"name": "stranger", "context": context["context"] | {"user": "stranger"}}
        config["users"].append({"name": "stranger", "user": {"token": "unknown"}})
        config["current-context"] = "stranger"
        default, named = folder / "default kubeconfig", folder / "named kubeconfig"
        for path, contexts in {default: [stranger], named: [stranger, context]}.items():
            path.touch(0o600)
            path.write_text(json.dumps(config | {"contexts": contexts}))
        return replace(self, kubeconfig=default), ["--kubeconfig", named, "--context", context["name"]]

    def follow(self, result, containing, **blanks):
        """Runs the command in a printed remedy that contains a phrase."""
        return self.run("sh", "-c", result.printed(containing, **blanks)).ok()


def workload(name="acme", kind="Deployment", image="busybox:1.37", labels=None, **spec):
    labels = labels or {"app.kubernetes.io/instance": name}
    pod = {"containers": [{"name": "main", "image": image}], "terminationGracePeriodSeconds": 0}
    template = {"metadata": {"labels": labels}, "spec": pod}
    spec = (
        ({} if kind == "DaemonSet" else {"replicas": 0})
        | {"selector": {"matchLabels": labels}, "template": template}
        | spec
    )
    return {"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name, "labels": labels}, "spec": spec}


def claim(name="data", labels=None):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}}
    metadata = {"name": name, "labels": labels or {"app.kubernetes.io/instance": "acme"}}
    return {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "spec": spec}
