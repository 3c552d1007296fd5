{{/*
Gives what the cluster shows, as JSON. Takes config. What is absent, or was not read, is empty.

  receipt, marker, finished   the keys of those ConfigMaps
  traces                      as in _traces.tpl
  objects, footprint          as in _footprint.tpl. They are read only for the precheck, where the ConfigMaps leave something open
  rollouts                    that of each of those workloads, as in _rollouts.tpl. It is absent if they were not read
  isCopy                      true if the release was restored into another namespace, so that all this is the original's
  legacyValues                for each legacy marker, what it says if it is a ConfigMap
  isVisible                   false under `helm template`, where every lookup finds nothing

A forbidden lookup fails the rendering. So where a gate follows, the precheck reads only what the chart grants to that gate.
*/}}
{{- define "upgrade-gate.v2._cluster" -}}
{{- $config := . -}}
{{- $receipt := include "upgrade-gate.v2._receipt-data" $config | fromJson -}}
{{- $cluster := dict "receipt" $receipt "marker" dict "finished" dict "traces" dict "objects" dict "footprint" dict -}}
{{- $mayRead := and $config.hasPrecheck (or $config.isAlone $config.createRoles) -}}
{{- if $config.markerName -}}
  {{- $_ := set $cluster "marker" (include "upgrade-gate.v2._config-map-data" (list $config.namespace $config.markerName) | fromJson) -}}
  {{- if $mayRead -}}
    {{- $_ := set $cluster "finished" ((lookup "v1" "ConfigMap" $config.namespace $config.finishedName).data | default dict) -}}
  {{- end -}}
  {{- if and $config.hasPrecheck (not $cluster.marker) -}}
    {{- $_ := set $cluster "traces" (include "upgrade-gate.v2._traces" (list $config $receipt) | fromJson) -}}
  {{- end -}}
{{- end -}}

{{- if and $config.hasPrecheck (or $cluster.marker (not $config.values.adopt)) -}}
  {{- $_ := set $cluster "isCopy" (include "upgrade-gate.v2._is-copy" $config) -}}
{{- end -}}

{{- $showsAVersion := ternary $receipt.version $cluster.marker (empty $config.markerName) -}}
{{- $staysAtWhatHasRun := and (eq (toString $cluster.marker.version) $config.version) (eq (toString $cluster.marker.ran) $config.version) -}}
{{- $needsRollouts := and $config.markerName (not $staysAtWhatHasRun) -}}
{{- if and (include "upgrade-gate.v2._sees-workloads" $config) (or $needsRollouts (not $showsAVersion)) -}}
  {{- $objects := include "upgrade-gate.v2._list-objects" (dict "config" $config "footprint" $config.bundle.footprint "withClaims" (not $showsAVersion)) | fromJson -}}
  {{- $footprint := include "upgrade-gate.v2._footprint" (list $config (dict "objects" $objects "traces" $cluster.traces)) | fromJson -}}
  {{- if $needsRollouts -}}
    {{- $rollouts := list -}}
    {{- range $footprint.workloads -}}{{- $rollouts = append $rollouts .rollout -}}{{- end -}}
    {{- $_ := set $cluster "rollouts" (compact $rollouts) -}}
  {{- end -}}
  {{- if not $showsAVersion -}}
    {{- $_ := set $cluster "objects" $objects -}}
    {{- $_ := set $cluster "footprint" $footprint -}}
    {{- $_ := set $cluster "legacyValues" (include "upgrade-gate.v2._legacy-values" $config | fromJsonArray) -}}
  {{- end -}}
{{- end -}}
{{- $signs := list $receipt $cluster.marker $cluster.finished $cluster.objects.hasCluster (compact ($cluster.legacyValues | default list)) -}}
{{- toJson (set $cluster "isVisible" (not (empty (compact $signs)))) -}}
{{- end -}}

{{/* Gives nothing unless the precheck may list the footprint, and can. Takes config. */}}
{{- define "upgrade-gate.v2._sees-workloads" -}}
{{- if and .hasPrecheck (or .isAlone .createRoles) .bundle.footprint (not (include "upgrade-gate.v2._has-custom-footprint" .)) -}}true{{- end -}}
{{- end -}}

{{/* Gives a ConfigMap's keys as JSON, which is empty only if it is absent. Takes its namespace and its name. */}}
{{- define "upgrade-gate.v2._config-map-data" -}}
{{- with lookup "v1" "ConfigMap" (first .) (last .) -}}
  {{- .data | default (dict "empty" "") | toJson -}}
{{- else -}}
  {}
{{- end -}}
{{- end -}}

{{/* Gives the keys of the receipt in the release's own namespace, as JSON. Takes config. */}}
{{- define "upgrade-gate.v2._receipt-data" -}}
{{- include "upgrade-gate.v2._config-map-data" (list .namespace (print .instance "-upgrade-receipt")) -}}
{{- end -}}

{{/* Gives what each legacy marker says if it is a ConfigMap, or else null, as a JSON list. Takes config. */}}
{{- define "upgrade-gate.v2._legacy-values" -}}
{{- $config := . -}}
{{- $values := list -}}
{{- range include "upgrade-gate.v2._legacy-markers" $config | fromJsonArray -}}
  {{- $data := dict -}}
  {{- if .configMap -}}
    {{- $name := include "upgrade-gate.v2._with-vars" (list $config .configMap) -}}
    {{- $data = include "upgrade-gate.v2._config-map-data" (list (include "upgrade-gate.v2._namespace-of" (list $config .)) $name) | fromJson -}}
  {{- end -}}
  {{- $values = append $values (index $data (include "upgrade-gate.v2._with-vars" (list $config .key))) -}}
{{- end -}}
{{- toJson $values -}}
{{- end -}}

{{/*
Gives what Helm's records say of a stack's members, as JSON. Takes config. The lookup runs with the installer's rights, and only
labels are used. Both parts are by NAMESPACE/NAME.

  helmRecords      with `verify: helm`, the numbers of the newest and the deployed revision, or "?" where there is no cluster to ask
  failedReleases   with `verify: label`, the number of the newest revision if that has failed, which no label shows
*/}}
{{- define "upgrade-gate.v2._helm-records" -}}
{{- $config := . -}}
{{- $records := dict -}}
{{- $failed := dict -}}
{{- $secretsIn := dict -}}
{{- range $member := $config.bundle.releases -}}
  {{- if and (kindIs "map" $member) (ne (toString $member.verify) "false") (include "upgrade-gate.v2._applies" (list $config $member)) -}}
    {{- $namespace := include "upgrade-gate.v2._namespace-of" (list $config $member) -}}
    {{- $name := include "upgrade-gate.v2._with-vars" (list $config $member.name) -}}
    {{- if not (hasKey $secretsIn $namespace) -}}{{- $_ := set $secretsIn $namespace (lookup "v1" "Secret" $namespace "") -}}{{- end -}}
    {{- $secrets := get $secretsIn $namespace -}}
    {{- $newest := 0 -}}
    {{- $deployed := 0 -}}
    {{- $statuses := dict -}}
    {{- range $secrets.items -}}
      {{- $labels := .metadata.labels | default dict -}}
      {{- if and (eq (toString .type) "helm.sh/release.v1") (eq (toString $labels.name) $name) -}}
        {{- $newest = max $newest (atoi $labels.version) -}}
        {{- $_ := set $statuses $labels.version $labels.status -}}
        {{- if eq (toString $labels.status) "deployed" -}}{{- $deployed = max $deployed (atoi $labels.version) -}}{{- end -}}
      {{- end -}}
    {{- end -}}
    {{- $key := printf "%s/%s" $namespace $name -}}
    {{- if eq (toString $member.verify) "helm" -}}
      {{- $_ := set $records $key (ternary "?" (list $newest $deployed | compact | uniq | join " ") (empty $secrets)) -}}
    {{- else if eq (get $statuses (toString $newest)) "failed" -}}
      {{- $_ := set $failed $key (toString $newest) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- toJson (dict "helmRecords" $records "failedReleases" $failed) -}}
{{- end -}}

{{/* Gives the part of _cluster that a task or a wait needs, as JSON. Takes config. Only an upgrade depends on the receipt. */}}
{{- define "upgrade-gate.v2._cluster-for-tasks" -}}
{{- $receipt := dict -}}
{{- if .isUpgrade -}}{{- $receipt = include "upgrade-gate.v2._receipt-data" . | fromJson -}}{{- end -}}
{{- dict "receipt" $receipt | toJson -}}
{{- end -}}
