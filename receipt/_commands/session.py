"""What the common flags open: the cluster, the receipt, the bundle and the settings."""

import argparse
import json
import os
import platform
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import TYPE_CHECKING, Any

from receipt._commands.flags import from_chart
from receipt._kube.cluster import Cluster
from receipt._parse.bundle import parse_bundle
from receipt._parse.document import read_document
from receipt._state.history import Stamp
from receipt._state.store import ConfigMapStore, Store
from receipt._text import printable
from receipt.bundle import Bundle
from receipt.errors import BadInput
from receipt.settings import Settings, parse_settings

if TYPE_CHECKING:
    from receipt._state.file_store import FileStore

# `migration run` sets it, so that the reports of its command count as its own.
BY_VARIABLE = "UPGRADE_GATE_BY"


class Session:
    """What the common flags name. Nothing is opened until it is used."""

    def __init__(self, args: argparse.Namespace, *, offline: bool = False) -> None:
        self.args = args
        flag = vars(args).get
        self.file: str | None = flag("receipt")
        self.instance: str | None = flag("instance")
        self.output: str = flag("output", "text")
        self.timeout: float = flag("timeout", timedelta(seconds=30)).total_seconds()
        self._namespace: str | None = flag("namespace")
        if self.file is not None:
            namespace, instance = self._file_store(self.file).saved_from()
            self._namespace, self.instance = self._namespace or namespace, self.instance or instance
        # A receipt file stands in for the cluster, unless one is named too.
        self._offline = offline or (self.file is not None and not (flag("kubeconfig") or flag("context")))
        if self.timeout <= 0:
            raise BadInput("--timeout leaves no time for a request. Give one such as 30s.")

    @cached_property
    def cluster(self) -> Cluster | None:
        flag = vars(self.args).get
        if self._offline:
            return None
        return Cluster(flag("kubeconfig"), flag("context"), self.timeout, json.loads(from_chart("METADATA") or "{}"))

    @property
    def namespace(self) -> str:
        return self._namespace or (self.cluster.namespace if self.cluster else "default")

    @cached_property
    def settings(self) -> Settings:
        given = parse_settings(read_document(self.args.settings)) if self.args.settings else Settings()
        return replace(given, variables={**given.variables, **dict(self.args.var)})

    def read_bundle(self) -> Bundle:
        """Reads the bundle, and sets the instance to the stack's name unless one was given."""
        bundle = parse_bundle(
            read_document(self.args.bundle),
            stack_version=self.args.stack_version,
            variables=self.settings.variables,
            release=self.args.release or self.instance,
            namespace=self.namespace,
        )
        self.instance = self.instance or bundle.stack
        return replace(bundle, inputs=from_chart("INPUTS") or None)

    @property
    def store(self) -> Store:
        if self.file is not None:
            return self._file_store(self.file)
        if not self.instance or not self.cluster:
            raise BadInput("Say which receipt: --instance NAME for a cluster, or --receipt FILE.")
        return ConfigMapStore(self.cluster, self.namespace, self.instance)

    def _file_store(self, path: str) -> "FileStore":
        from receipt._state.file_store import FileStore

        return FileStore(path, self.instance or "stack", self.timeout)

    def stamp(self) -> Stamp:
        by = vars(self.args).get("by") or os.environ.get(BY_VARIABLE)
        by = by or "@".join(filter(None, [os.environ.get("USER"), platform.node()]))
        return Stamp(os.urandom(6).hex(), datetime.now(UTC), by[:100])

    def say(self, text: str, data: Any) -> None:
        """Prints the result in the form that was asked for."""
        print(json.dumps(data, indent=2) if self.output == "json" else printable(text))
