{{/*
A change of values starts no pod. Where the gate and the writer would be given what they were given last time, and would
find nothing open, they lose their upgrade events. They are still rendered, so that the revision has its rollback hooks.
This holds no upgrade rule: in any doubt the hooks run.
*/}}

{{/* Takes g. A hash of all that the hooks are given. The writer stores it. Empty in a stack, which takes no shortcut. */}}
{{- define "upgrade-gate.v1._inputs" -}}
{{- if and .marker (not .bundle.releases) -}}
  {{- $given := pick . "text" "version" "vars" "values" "args" "release" "chart" "image" -}}
  {{- list (include "upgrade-gate.v1._what-is-set" $given) (include "upgrade-gate.v1._own-version" .) | toJson | sha256sum | trunc 32 -}}
{{- end -}}
{{- end -}}

{{/* A mapping as text, without what is nil or an empty collection, since --reuse-values can add or drop those. */}}
{{- define "upgrade-gate.v1._what-is-set" -}}
{{- range $key, $value := . -}}
  {{- $text := ternary "" (toJson $value) (has (toJson $value) (list "null" "[]")) -}}
  {{- if kindIs "map" $value -}}{{- $text = include "upgrade-gate.v1._what-is-set" $value -}}{{- end -}}
  {{- with $text -}}{{- printf "%q(%s)" $key . -}}{{- end -}}
{{- end -}}
{{- end -}}

{{/* Takes g and the chart's context as root. Empty unless the shortcut may be taken. */}}
{{- define "upgrade-gate.v1._hooks-are-idle" -}}
{{- $g := .g -}}
{{- if and $g.inputs $g.receipt .root.Release.IsUpgrade (not $g.lock) -}}
  {{- $marker := (lookup "v1" "ConfigMap" $g.namespace $g.marker).data | default dict -}}
  {{- $state := dict "receipt" $g.receipt "marker" $marker "inputs" $g.inputs "revision" $g.revision
    "version" (include "upgrade-gate.v1._version" $g | toString) -}}
  {{- if not (or (include "upgrade-gate.v1._doubts" $state) (include "upgrade-gate.v1._moved-components" $g)) -}}idle{{- end -}}
{{- end -}}
{{- end -}}

{{/* Takes the keys of the receipt and of the marker, and this release's inputs, version and revision. Names each doubt. */}}
{{- define "upgrade-gate.v1._doubts" -}}
{{- $receipt := .receipt -}}
{{- $installed := $receipt.installed | default "{}" | fromJson -}}
{{- if ne (toString $installed.inputs) .inputs }} inputs {{ end -}}
{{- /* An older writer leaves `installed` as it was. */ -}}
{{- if ne (print $installed.version $installed.digest) (print $receipt.version $receipt.digest) }} installed {{ end -}}
{{- if ne (toString .marker.version) .version }} marker {{ end -}}
{{- if ne (toString $receipt.format) "1" }} format {{ end -}}
{{- if hasKey ($receipt.refusedRevisions | default "{}" | fromJson) .revision }} revision {{ end -}}
{{- range $key, $_ := $receipt -}}
  {{- if regexMatch `^(attempt|writerFailure|lock|waiver\..*)$` $key }} {{ $key }} {{ end -}}
{{- end -}}
{{- $declared := $receipt.declared | default "{}" | fromJson -}}
{{- range $id := $installed.runs -}}
  {{- if or (ne (include "upgrade-gate.v1._task-state" (list $receipt $id)) "complete") (dig $id "undone" false $declared) }} {{ $id }} {{ end -}}
{{- end -}}
{{- end -}}

{{/* Takes g. Names each component whose workload does not plainly show the bundle's version, as after a change by hand. */}}
{{- define "upgrade-gate.v1._moved-components" -}}
{{- $g := . -}}
{{- range $component := $g.bundle.components -}}
  {{- if include "upgrade-gate.v1._applies" (list $g $component) -}}
    {{- $place := $component.workload -}}
    {{- $mark := "" -}}
    {{- /* The installer may have no right to look elsewhere. */ -}}
    {{- if eq (include "upgrade-gate.v1._namespace-of" (list $g $place)) $g.namespace -}}
      {{- with lookup "apps/v1" $place.kind $g.namespace (include "upgrade-gate.v1._with-vars" (list $g $place.name)) -}}
        {{- $mark = include "upgrade-gate.v1._component-mark" (list $g $component .) -}}
      {{- end -}}
    {{- end -}}
    {{- $version := include "upgrade-gate.v1._with-vars" (list $g ($component.version | default $g.version)) -}}
    {{- /* An empty var stands for its default. */ -}}
    {{- $version = $version | default (include "upgrade-gate.v1._with-vars" (list (omit $g "vars") $component.version)) -}}
    {{- if not (and $version (regexMatch (printf `(^|[-:/v])%s($|[^0-9])` (regexQuoteMeta $version)) $mark)) }} {{ $component.name }} {{ end -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{/* Takes g, a component and its workload. The label or the image that holds its version. */}}
{{- define "upgrade-gate.v1._component-mark" -}}
{{- $component := index . 1 -}}
{{- $workload := index . 2 -}}
{{- $pod := $workload.spec.template -}}
{{- $source := $component.versionFrom | default dict -}}
{{- if $source.label -}}
  {{- dig "metadata" "labels" $source.label "" $pod | default (dig "metadata" "labels" $source.label "" $workload) -}}
{{- else -}}
  {{- $name := include "upgrade-gate.v1._with-vars" (list (index . 0) $component.workload.container) | default (first $pod.spec.containers).name -}}
  {{- range concat $pod.spec.containers ($pod.spec.initContainers | default list) -}}
    {{- if eq .name $name -}}{{- ternary (regexFind ":[^/@]*($|@)" .image) .image (empty $source.image) -}}{{- end -}}
  {{- end -}}
{{- end -}}
{{- end -}}
