{{/* Renders the gate, the writer and the reporters' rights. Takes config and the chart's context as root. */}}
{{- define "upgrade-gate.v1._gate-and-writer" -}}
{{- include "upgrade-gate.v1._precheck-and-gate" (set . "hasWorkloads" true) }}
{{- include "upgrade-gate.v1._writer" (set .config "gated" true) }}
{{- include "upgrade-gate.v1._reporters" (dict "config" .config) }}
{{- end -}}

{{/* Runs the precheck if there is one, and renders the gate. Takes config, root, and whether an uninstall could delete workloads. */}}
{{- define "upgrade-gate.v1._precheck-and-gate" -}}
{{- include "upgrade-gate.v1._note-mode" (list .config .root) -}}
{{- include "upgrade-gate.v1._check-tag" (list .config .root) -}}
{{- if ne .config.mode "off" -}}{{- include "upgrade-gate.v1._precheck-and-gate-when-on" . }}{{- end -}}
{{- end -}}

{{- define "upgrade-gate.v1._precheck-and-gate-when-on" -}}
{{- $config := .config -}}
{{- include "upgrade-gate.v1._find-traces" (list $config $config.hasVersionOnRecord) -}}
{{- if $config.hasPrecheck -}}
  {{- /* With no cluster too, so that a field which this library cannot read shows in CI. */ -}}
  {{- $_ := include "upgrade-gate.v1._precheck-bundle-problems" $config -}}
  {{- $facts := set (include "upgrade-gate.v1._precheck-facts" $config | fromJson) "config" $config -}}
  {{- $_ := include "upgrade-gate.v1._precheck" (list $facts .root) -}}
  {{- if $facts.finished }}{{ include "upgrade-gate.v1._precheck-records-removal" $config }}{{ end -}}
{{- end -}}

{{- $hold := dict -}}
{{- if not .hasWorkloads -}}
  {{- /* There is nothing to hold an uninstall for. */ -}}
{{- else if include "upgrade-gate.v1._is-takeover" . -}}
  {{- $hold = include "upgrade-gate.v1._takeover-hold" $config | fromJson -}}
{{- else if and $config.hasPrecheck .root.Release.IsUpgrade (not $config.idle) -}}
  {{- /* Only where a cluster answers. Argo CD has none, and would merge the two Jobs of one name. */ -}}
  {{- with lookup "batch/v1" "Job" $config.namespace "" -}}
    {{- $hold = include "upgrade-gate.v1._guards-hold" (list $config .) | fromJson -}}
  {{- end -}}
{{- end -}}
{{- include "upgrade-gate.v1._gate" (dict "config" $config "hold" $hold) }}
{{- end -}}

{{/* Fails if a template other than `gate` is given the key "precheck". Takes its name and config. */}}
{{- define "upgrade-gate.v1._reject-precheck-key" -}}
{{- if kindIs "bool" (last .).args.precheck -}}
  {{- fail (printf "upgrade-gate.v1.%s: only upgrade-gate.v1.gate takes the key \"precheck\". Leave it out. upgrade-gate.v1.guard has the precheck, and upgrade-gate.v1.hooks has none." (first .)) -}}
{{- end -}}
{{- end -}}

{{/* Gives the release, with the names of its chart and its ConfigMaps, as JSON. Takes what the public templates take. */}}
{{- define "upgrade-gate.v1._release-with-names" -}}
{{- $config := include "upgrade-gate.v1._release" . | fromJson -}}
{{- $root := .context | default . -}}
{{- $_ := set $config "chart" $root.Chart.Name -}}
{{- $_ := set $config "mode" (coalesce $config.values.mode $config.args.mode "enforce") -}}
{{- $_ := set $config "isUpgrade" $root.Release.IsUpgrade -}}
{{- /* Helm then uses the namespace of its -n. In a restored copy, .Release.Namespace is that of the original. */ -}}
{{- $_ := set $config "omitsNamespace" true -}}
{{- if ne $config.valuesKey "upgradeGate" -}}{{- include "upgrade-gate.v1._claim-prefix" (list $config $root) -}}{{- end -}}
{{- /* A stack has no marker: its members are what is observed. */ -}}
{{- $_ := set $config "marker" "" -}}
{{- if not $config.args.ofStack -}}{{- $_ := set $config "marker" (print $config.prefix "-upgrade-marker") -}}{{- end -}}
{{- toJson (set $config "finished" (print $config.prefix "-upgrade-finished")) -}}
{{- end -}}

{{/* Fails if another subchart has the same prefix. Takes config and the chart's context. All charts share .Release. */}}
{{- define "upgrade-gate.v1._claim-prefix" -}}
{{- $config := first . -}}
{{- $key := print "upgrade-gate/" $config.prefix -}}
{{- $owner := get (last .).Release $key | default $config.valuesKey -}}
{{- if ne $owner $config.valuesKey -}}
  {{- fail (printf "upgrade-gate: two subcharts would share the receipt and the objects named %s. Give the newer one a name of its own, in %s.nameOverride or in %s.nameOverride." $config.prefix $owner $config.valuesKey) -}}
{{- end -}}
{{- $_ := set (last .).Release $key $owner -}}
{{- end -}}

{{/* Gives the release as _release-with-names does, with what only the running Helm knows. */}}
{{- define "upgrade-gate.v1._hook-context" -}}
{{- $config := include "upgrade-gate.v1._release-with-names" . | fromJson -}}
{{- $root := .context | default . -}}
{{- $_ := set $config "records" (include "upgrade-gate.v1._helm-records" $config | fromJson) -}}
{{- $_ := set $config "receipt" (include "upgrade-gate.v1._receipt-data" (list $config.namespace $config.instance) | fromJson) -}}
{{- $_ := set $config "lock" (include "upgrade-gate.v1._lock-wish" (dict "config" $config "root" $root)) -}}
{{- include "upgrade-gate.v1._check-mode-allows-lock" $config -}}
{{- $_ := set $config "lockFlags" (include "upgrade-gate.v1._lock-flags" (dict "config" $config "root" $root) | fromJsonArray) -}}
{{- $_ := set $config "inputs" (include "upgrade-gate.v1._inputs" $config) -}}
{{- $_ := set $config "idle" (include "upgrade-gate.v1._hooks-are-idle" (dict "config" $config "root" $root)) -}}
{{- $_ := set $config "hasVersionOnRecord" (hasKey $config.receipt "version") -}}
{{- toJson (omit $config "receipt") -}}
{{- end -}}
