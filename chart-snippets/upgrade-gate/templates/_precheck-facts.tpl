{{/*
Reads the cluster for the precheck, and gives the facts as JSON. Takes config. A fact that is absent has no key.

  hasCluster                  false under `helm template`, where every lookup finds nothing
  receipt, marker, finished   the keys of those ConfigMaps
  footprint                   its workloads and its claims. It is read only where the ConfigMaps leave something open
  legacyValue                 what a legacy marker that is a ConfigMap says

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
{{- if and $mayRead $config.bundle.footprint (not $facts.marker) (not $stackHasVersion) -}}
  {{- $footprint := include "upgrade-gate.v1._footprint" $config | fromJson -}}
  {{- $_ := set $facts "footprint" $footprint -}}
  {{- $hasCluster = or $hasCluster $footprint.hasCluster -}}
  {{- $legacy := $config.bundle.legacyMarker | default dict -}}
  {{- if $legacy.configMap -}}
    {{- $namespace := include "upgrade-gate.v1._namespace-of" (list $config $legacy) -}}
    {{- $data := (lookup "v1" "ConfigMap" $namespace (include "upgrade-gate.v1._with-vars" (list $config $legacy.configMap))).data | default dict -}}
    {{- $_ := set $facts "legacyValue" (index $data (include "upgrade-gate.v1._with-vars" (list $config $legacy.key))) -}}
    {{- $hasCluster = or $hasCluster (not (empty $data)) -}}
  {{- end -}}
{{- end -}}
{{- toJson (set $facts "hasCluster" $hasCluster) -}}
{{- end -}}
