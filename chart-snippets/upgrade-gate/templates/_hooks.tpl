{{/* The release, with what only the running Helm knows. Takes what the public templates take. */}}
{{- define "upgrade-gate.v1._hook-context" -}}
{{- $g := include "upgrade-gate.v1._release" . | fromJson -}}
{{- $root := .context | default . -}}
{{- $_ := set $g "chart" $root.Chart.Name -}}
{{- /* A stack has no marker: its members are what is observed. */ -}}
{{- $_ := set $g "marker" "" -}}
{{- if not $g.args.ofStack -}}{{- $_ := set $g "marker" (print $g.prefix "-upgrade-marker") -}}{{- end -}}
{{- $_ := set $g "records" (include "upgrade-gate.v1._helm-records" $g | fromJson) -}}
{{- $_ := set $g "receipt" (include "upgrade-gate.v1._receipt-data" (list $g.namespace $g.instance) | fromJson) -}}
{{- $_ := set $g "lock" (include "upgrade-gate.v1._lock-wish" (dict "g" $g "root" $root)) -}}
{{- $_ := set $g "lockFlags" (include "upgrade-gate.v1._lock-flags" (dict "g" $g "root" $root) | fromJsonArray) -}}
{{- $_ := set $g "inputs" (include "upgrade-gate.v1._inputs" $g) -}}
{{- $_ := set $g "idle" (include "upgrade-gate.v1._hooks-are-idle" (dict "g" $g "root" $root)) -}}
{{- toJson (omit $g "receipt") -}}
{{- end -}}
