{{/*
Finding no receipt and no marker does not prove a fresh install. In an upgrade, the chart then looks for two more traces,
with the installer's rights, and tells the precheck and the gate. An adoption skips both.

  deployed          where Helm keeps the release's deployed revision, such as secrets/3. Not in a subchart, which may be new
  underOtherNames   in a subchart, the versions that this release has on record for the same stack, as after a change of alias
*/}}

{{/* Sets those keys in config. Takes config, and whether a receipt has a version. */}}
{{- define "upgrade-gate.v1._find-traces" -}}
{{- $config := first . -}}
{{- $mayHelp := or (not (last .)) (include "upgrade-gate.v1._reads-helms-record" $config) -}}
{{- if and $config.marker $config.isUpgrade $mayHelp (not $config.values.adopt) (not (lookup "v1" "ConfigMap" $config.namespace $config.marker)) -}}
  {{- if eq $config.valuesKey "upgradeGate" -}}
    {{- $_ := set $config "deployed" (include "upgrade-gate.v1._deployed-record" $config) -}}
  {{- else if not (last .) -}}
    {{- $_ := set $config "underOtherNames" (include "upgrade-gate.v1._versions-under-other-names" $config | trim) -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{/* Gives Helm's storage and the number of the deployed revision, or nothing. Takes config. It reads only labels. */}}
{{- define "upgrade-gate.v1._deployed-record" -}}
{{- $config := . -}}
{{- $name := printf "sh.helm.release.v1.%s.v%d" $config.release (sub $config.revision 1) -}}
{{- /* An installer whose Helm stores ConfigMaps may have no right to Secrets. */ -}}
{{- $last := lookup "v1" "ConfigMap" $config.namespace $name -}}
{{- if not $last -}}{{- $last = lookup "v1" "Secret" $config.namespace $name -}}{{- end -}}
{{- $records := list $last | compact -}}
{{- if and $last (ne (dig "metadata" "labels" "status" "" $last) "deployed") -}}
  {{- $records = (lookup "v1" $last.kind $config.namespace "").items -}}
{{- end -}}
{{- $found := "" -}}
{{- range $records -}}
  {{- $labels := .metadata.labels | default dict -}}
  {{- if eq (list $labels.owner $labels.name $labels.status | join " ") (printf "helm %s deployed" $config.release) -}}
    {{- $found = printf "%ss/%s" (lower $last.kind) $labels.version -}}
  {{- end -}}
{{- end -}}
{{- $found -}}
{{- end -}}

{{/*
Gives the version in each of this release's other markers of the same stack. Takes config. It gives "unfinished" for a marker
that its own record does not confirm, since nothing then says what is running.
*/}}
{{- define "upgrade-gate.v1._versions-under-other-names" -}}
{{- $config := . -}}
{{- $dataOf := dict -}}
{{- $markers := list -}}
{{- range (lookup "v1" "ConfigMap" $config.namespace "").items -}}
  {{- $_ := set $dataOf .metadata.name (.data | default dict) -}}
  {{- if and (hasSuffix "-upgrade-marker" .metadata.name) (eq (dig "metadata" "labels" "app.kubernetes.io/instance" "" .) $config.release) -}}
    {{- $markers = append $markers .metadata.name -}}
  {{- end -}}
{{- end -}}
{{- range $markers -}}
  {{- $marker := get $dataOf . -}}
  {{- $receipt := get $dataOf (print (trimSuffix "-marker" .) "-receipt") | default dict -}}
  {{- if include "upgrade-gate.v1._is-our-stack" (list $config ($marker.stack | default $receipt.stack)) -}}
    {{- $isConfirmed := and (not $receipt.attempt)
      (eq (include "upgrade-gate.v1._version-key" $marker.version) (include "upgrade-gate.v1._version-key" $receipt.version)) -}}
    {{- if $marker.precheckedAfter -}}
      {{- $isConfirmed = include "upgrade-gate.v1._precheck-has-finished" (list $marker (get $dataOf (print (trimSuffix "-marker" .) "-finished"))) -}}
    {{- end -}}
    {{- ternary "unfinished" $marker.version (empty $isConfirmed) | printf "%s " -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{/* Gives nothing unless a name is the stack's, or was so once. Takes config and the name. */}}
{{- define "upgrade-gate.v1._is-our-stack" -}}
{{- $bundle := (first .).bundle -}}
{{- if has (last . | default "" | trim) (append (($bundle.formerly | default dict).stacks | default list) $bundle.stack) -}}true{{- end -}}
{{- end -}}

{{/* Gives nothing unless a name is the chart's, or was so once, or is empty. Takes config and the name. */}}
{{- define "upgrade-gate.v1._is-our-chart" -}}
{{- $config := first . -}}
{{- if has (last .) (concat (($config.bundle.formerly | default dict).charts | default list) (list "" $config.chart)) -}}true{{- end -}}
{{- end -}}

{{/* Gives nothing unless an object's chart label names another chart. Takes config and the object's labels. */}}
{{- define "upgrade-gate.v1._names-another-chart" -}}
{{- $label := get (last .) "helm.sh/chart" | default (get (last .) "chart") -}}
{{- if not (include "upgrade-gate.v1._is-our-chart" (list (first .) (include "upgrade-gate.v1._label-parts" $label | fromJson).chart)) -}}true{{- end -}}
{{- end -}}

{{/* Gives the bundle's legacy markers as a JSON list, even if it has only one. Takes config. */}}
{{- define "upgrade-gate.v1._legacy-markers" -}}
{{- $given := .bundle.legacyMarker -}}
{{- $markers := list -}}
{{- range ternary $given (list $given) (kindIs "slice" $given) -}}
  {{- if and . (kindIs "map" .) -}}{{- $markers = append $markers . -}}{{- end -}}
{{- end -}}
{{- toJson $markers -}}
{{- end -}}

{{/* Gives nothing unless a legacy marker is Helm's own record. Takes config. */}}
{{- define "upgrade-gate.v1._reads-helms-record" -}}
{{- range include "upgrade-gate.v1._legacy-markers" . | fromJsonArray -}}{{- .helm | default "" -}}{{- end -}}
{{- end -}}

{{/* Gives nothing unless the footprint names a resource. A template cannot list one that may not exist. Takes config. */}}
{{- define "upgrade-gate.v1._has-custom-footprint" -}}
{{- range .bundle.footprint -}}{{- .resource | default "" -}}{{- end -}}
{{- end -}}
