{{/*
A change of values starts no pod. Where the gate and the writer would be given what they were given last time, and would
find nothing open, they lose their upgrade events. They are still rendered, so that the revision has its rollback hooks.
This holds no upgrade rule: in any doubt the hooks run.
*/}}

{{/* Takes config. A hash of all that the hooks are given. The writer stores it. Empty in a stack, which takes no shortcut. */}}
{{- define "upgrade-gate.v1._inputs" -}}
{{- if and .marker (not .bundle.releases) -}}
  {{- $given := pick . "text" "vars" "values" "release" "chart" "image" -}}
  {{- $_ := set $given "args" (omit .args "version") -}}
  {{- /* The programs ignore build metadata, such as the digest that Flux adds. */ -}}
  {{- $_ := set $given "version" (regexReplaceAll `\+.*` (.version | default "") "") -}}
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

{{/* Takes config and the chart's context as root. Empty unless the shortcut may be taken. */}}
{{- define "upgrade-gate.v1._hooks-are-idle" -}}
{{- $config := .config -}}
{{- if and $config.inputs $config.receipt .root.Release.IsUpgrade (not $config.lock) -}}
  {{- $marker := (lookup "v1" "ConfigMap" $config.namespace $config.marker).data | default dict -}}
  {{- $state := dict "receipt" $config.receipt "marker" $marker "inputs" $config.inputs "revision" $config.revision
    "version" (include "upgrade-gate.v1._version" $config | toString) -}}
  {{- /* The failed gate of a takeover blocks an uninstall until a gate has passed. */ -}}
  {{- if not (or (include "upgrade-gate.v1._doubts" $state) (include "upgrade-gate.v1._moved-components" $config)
    (include "upgrade-gate.v1._is-takeover" .)) -}}idle{{- end -}}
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
{{- $refused := $receipt.refusedRevisions | default "{}" | fromJson -}}
{{- if hasKey $refused .revision }} revision {{ end -}}
{{- range $key, $_ := $receipt -}}
  {{- if regexMatch `^(attempt|writerFailure|lock|waiver\..*)$` $key }} {{ $key }} {{ end -}}
{{- end -}}
{{- $declared := $receipt.declared | default "{}" | fromJson -}}
{{- if or $refused.Error $declared.Error }} damaged {{ end -}}
{{- range $id := $installed.runs -}}
  {{- if or (ne (include "upgrade-gate.v1._task-state" (list $receipt $id)) "complete") (dig $id "undone" false $declared) }} {{ $id }} {{ end -}}
{{- end -}}
{{- end -}}

{{/* Takes config. Names each component whose workload does not plainly show the bundle's version, as after a change by hand. */}}
{{- define "upgrade-gate.v1._moved-components" -}}
{{- $config := . -}}
{{- range $component := $config.bundle.components -}}
  {{- if include "upgrade-gate.v1._applies" (list $config $component) -}}
    {{- $tag := include "upgrade-gate.v1._with-vars" (list $config ($component.version | default (include "upgrade-gate.v1._version" $config))) -}}
    {{- /* An empty var stands for its default. */ -}}
    {{- $tag = $tag | default (include "upgrade-gate.v1._with-vars" (list (omit $config "vars") $component.version)) -}}
    {{- $number := include "upgrade-gate.v1._leading-number" $tag -}}
    {{- /* Helm reads an unquoted 1.10 as 1.1, and the writer does not. */ -}}
    {{- $record := get $config.receipt (print "component." $component.name) | default "{}" | fromJson -}}
    {{- $shown := include "upgrade-gate.v1._component-tags" (list $config $component) | fromJsonArray -}}
    {{- if not (and $shown (eq $number (toString $record.version))) }} {{ $component.name }} {{ end -}}
    {{- range $shown -}}
      {{- /* The floating tag 16 may be 16.2. */ -}}
      {{- if not (hasPrefix (print $number ".") (print (include "upgrade-gate.v1._leading-number" .) ".")) }} {{ $component.name }} {{ end -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{/* Takes a tag. What follows its number is packaging, and a lone number that runs into letters is a commit's hash. */}}
{{- define "upgrade-gate.v1._leading-number" -}}
{{- regexFind `^[vV]?[0-9]+((\.[0-9]+)+|$|[^0-9A-Za-z])` . | regexFind `[0-9]+(\.[0-9]+)*` -}}
{{- end -}}

{{/* Takes config and a component. The tags that its workload shows, as JSON. None if its pods may have others. */}}
{{- define "upgrade-gate.v1._component-tags" -}}
{{- $config := first . -}}
{{- $place := (last .).workload -}}
{{- $source := (last .).versionFrom | default dict -}}
{{- $workload := dict -}}
{{- /* The installer may have no right to look elsewhere. */ -}}
{{- if eq (include "upgrade-gate.v1._namespace-of" (list $config $place)) $config.namespace -}}
  {{- $workload = lookup "apps/v1" $place.kind $config.namespace (include "upgrade-gate.v1._with-vars" (list $config $place.name)) -}}
{{- end -}}
{{- $status := $workload.status | default dict -}}
{{- $oldPods := sub (add $status.replicas $status.currentNumberScheduled) (add $status.updatedReplicas $status.updatedNumberScheduled) -}}
{{- $tags := list -}}
{{- if and $workload (not $oldPods) -}}
  {{- $pod := $workload.spec.template -}}
  {{- if $source.label -}}
    {{- range list $workload $pod -}}
      {{- with dig "metadata" "labels" $source.label "" . -}}
        {{- $tags = append $tags (regexFind `(^|-)v?[0-9]+(\.[0-9].*)?$` . | trimPrefix "-" | default .) -}}
      {{- end -}}
    {{- end -}}
  {{- else -}}
    {{- $name := include "upgrade-gate.v1._with-vars" (list $config $place.container) | default (first $pod.spec.containers).name -}}
    {{- range concat $pod.spec.containers ($pod.spec.initContainers | default list) -}}
      {{- if eq .name $name -}}{{- $tags = append $tags (include "upgrade-gate.v1._tag-of" (list .image $source.image)) -}}{{- end -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- toJson $tags -}}
{{- end -}}

{{/* Takes an image, and perhaps a pattern whose first group finds the tag. One that Go cannot read matches nothing. */}}
{{- define "upgrade-gate.v1._tag-of" -}}
{{- $pattern := printf "^.*?(?:%s).*$" (last . | default `^(?:[^@]*/)?[^/:@]*:([^/@]*)(@|$)`) -}}
{{- if regexMatch $pattern (first .) -}}{{- regexReplaceAll $pattern (first .) "${1}" -}}{{- end -}}
{{- end -}}
