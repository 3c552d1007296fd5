{{/*
Reads the cluster for the precheck, and gives the facts as JSON. Takes config. A fact that is absent has no key.

  hasCluster                  false under `helm template`, where every lookup finds nothing
  receipt, marker, finished   the keys of those ConfigMaps
  footprint                   its workloads and its claims. It is read only where the ConfigMaps leave something open
  legacyValues                for each legacy marker, what it says if it is a ConfigMap

A forbidden lookup fails the rendering. So where a gate follows, this reads only what the chart grants to that gate.
*/}}
{{- define "upgrade-gate.v1._precheck-facts" -}}
{{- $config := . -}}
{{- $facts := dict -}}
{{- range $fact, $name := dict "receipt" (print $config.instance "-upgrade-receipt") "marker" $config.marker -}}
  {{- with and $name (lookup "v1" "ConfigMap" $config.namespace $name) -}}
    {{- $_ := set $facts $fact (.data | default (dict "empty" "")) -}}
  {{- end -}}
{{- end -}}
{{- $mayRead := or $config.isAlone $config.createRoles -}}
{{- if and $config.marker $mayRead -}}
  {{- with (lookup "v1" "ConfigMap" $config.namespace $config.finished).data -}}{{- $_ := set $facts "finished" . -}}{{- end -}}
{{- end -}}
{{- $hasCluster := not (empty $facts) -}}

{{- $stackHasVersion := and (not $config.marker) ($facts.receipt | default dict).version -}}
{{- $isReadable := and $mayRead $config.bundle.footprint (not (include "upgrade-gate.v1._has-custom-footprint" $config)) -}}
{{- if and $isReadable (not $facts.marker) (not $stackHasVersion) -}}
  {{- if $config.isAlone -}}{{- include "upgrade-gate.v1._find-traces" (list $config false) -}}{{- end -}}
  {{- $footprint := include "upgrade-gate.v1._footprint" $config | fromJson -}}
  {{- $_ := set $facts "footprint" $footprint -}}
  {{- $values := list -}}
  {{- range include "upgrade-gate.v1._legacy-markers" $config | fromJsonArray -}}
    {{- $data := dict -}}
    {{- if .configMap -}}
      {{- $namespace := include "upgrade-gate.v1._namespace-of" (list $config .) -}}
      {{- $data = (lookup "v1" "ConfigMap" $namespace (include "upgrade-gate.v1._with-vars" (list $config .configMap))).data | default dict -}}
    {{- end -}}
    {{- $values = append $values (index $data (include "upgrade-gate.v1._with-vars" (list $config .key))) -}}
    {{- $hasCluster = or $hasCluster (not (empty $data)) -}}
  {{- end -}}
  {{- $_ := set $facts "legacyValues" $values -}}
  {{- $hasCluster = or $hasCluster $footprint.hasCluster -}}
{{- end -}}
{{- toJson (set $facts "hasCluster" $hasCluster) -}}
{{- end -}}
