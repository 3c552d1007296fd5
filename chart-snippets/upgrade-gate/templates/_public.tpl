{{/*
The templates that a chart includes. Each takes the chart's context, or a dict that holds it under "context".
docs/values.md lists the other keys. Templates named upgrade-gate.v1._* are internal.

There is no values.yaml: --reuse-values would freeze its defaults at those of the old chart.
*/}}

{{/* For the line that introduces receipts. It checks nothing. */}}
{{- define "upgrade-gate.v1.writer" -}}
{{- $g := include "upgrade-gate.v1._hook-context" . | fromJson -}}
{{- if and (eq $g.lock "on") (not $g.args.ofStack) -}}
  {{- fail "upgrade-gate: only a gate can admit a release to the lock, and this chart has only the writer. Include upgrade-gate.v1.hooks, or turn the lock off." -}}
{{- end -}}
{{- include "upgrade-gate.v1._writer" $g }}
{{- include "upgrade-gate.v1._reporters" (dict "g" $g) }}
{{- end -}}

{{/* The gate alone, for a stack whose writer is another release. Its tasks belong to others too, so their rights outlive it. */}}
{{- define "upgrade-gate.v1.gate" -}}
{{- $g := include "upgrade-gate.v1._hook-context" . | fromJson -}}
{{- /* With no writer beside it, there is no marker. */ -}}
{{- $_ := set $g "marker" "" -}}
{{- $_ := set $g "idle" "" -}}
{{- $takeover := "" -}}
{{- /* A release that holds only a gate has no rollback hooks, and its uninstall deletes no workload. */ -}}
{{- if $g.rollback -}}
  {{- $takeover = include "upgrade-gate.v1._is-takeover" (dict "g" $g "root" (.context | default .)) -}}
{{- end -}}
{{- include "upgrade-gate.v1._gate" (dict "g" $g "takeover" $takeover) }}
{{- include "upgrade-gate.v1._reporters" (dict "g" $g "keep" true) }}
{{- end -}}

{{/* Gate and writer. */}}
{{- define "upgrade-gate.v1.hooks" -}}
{{- $g := include "upgrade-gate.v1._hook-context" . | fromJson -}}
{{- $takeover := include "upgrade-gate.v1._is-takeover" (dict "g" $g "root" (.context | default .)) -}}
{{- include "upgrade-gate.v1._gate" (dict "g" $g "takeover" $takeover) }}
{{- include "upgrade-gate.v1._writer" (set $g "gated" true) }}
{{- include "upgrade-gate.v1._reporters" (dict "g" $g) }}
{{- end -}}
