"""`helm preflight RELEASE CHART`: `check`, with the words of a `helm upgrade`.

Helm takes the flags that name a cluster out of a plugin's arguments, and passes them as variables.
"""

import argparse
import os
import sys

from receipt import program
from receipt.errors import BadInput
from receipt.options import NAME
from stack_tools.check.command import check_chart
from stack_tools.check.options import ChartCheckOptions
from stack_tools.cli import add_chart_check

# Only a kubeconfig can say these things to `check`, which would otherwise judge another cluster, or as another user.
_NOT_TAKEN = {
    "HELM_KUBEAPISERVER": "--kube-apiserver",
    "HELM_KUBETOKEN": "--kube-token",
    "HELM_KUBEASUSER": "--kube-as-user",
    "HELM_KUBEASGROUPS": "--kube-as-group",
    "HELM_KUBECAFILE": "--kube-ca-file",
    "HELM_KUBETLS_SERVER_NAME": "--kube-tls-server-name",
    "HELM_KUBEINSECURE_SKIP_TLS_VERIFY": "--kube-insecure-skip-tls-verify",
}


def main() -> int:
    parser, commands = program.new_program("helm", "")
    check = add_chart_check(commands)
    check.prog, check.usage = "helm preflight", "helm preflight RELEASE CHART [the flags of `helm upgrade`]"
    check.add_argument("chart_after_release", metavar="CHART", help=argparse.SUPPRESS)
    check.set_defaults(command=_preflight, is_plugin=True)
    parser.prog = check.prog
    return program.run(parser, ["check", *sys.argv[1:]])


def _preflight(args: argparse.Namespace) -> int:
    for variable, flag in _NOT_TAKEN.items():
        if os.environ.get(variable, "") not in ("", "false"):
            raise BadInput(f"{flag} and {variable} are not supported. Say that in a kubeconfig, and use --kubeconfig.")
    try:
        # A remedy names another release by its flag.
        args.release, args.bundle = args.release or NAME(args.bundle), args.chart_after_release
    except argparse.ArgumentTypeError as error:
        raise BadInput(f"RELEASE: {error}") from None
    args.namespace = args.namespace or os.environ.get("HELM_NAMESPACE") or None
    args.context = args.context or os.environ.get("HELM_KUBECONTEXT") or None
    # It may come from --kubeconfig, and a printed command must then have that too.
    if os.path.isfile(kubeconfig := os.environ.get("KUBECONFIG", "")):
        args.kubeconfig = kubeconfig
    # This was meant for `helm upgrade`, so a printed step must wait as long.
    if args.timeout:
        args.helm_flags = [*(args.helm_flags or []), f"--timeout={args.timeout.total_seconds():g}s"]
    return check_chart(ChartCheckOptions.of(args, {}))


if __name__ == "__main__":
    sys.exit(main())
