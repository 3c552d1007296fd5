{{/* What a template can see of an installation's workloads and volume claims. */}}

{{/*
Gives what the gate would find, as JSON: workloads and claims, each with a name and labels, and hasCluster. Takes config.
If the footprint selects no workload, those that Helm has marked as this release's count, except in a subchart or a stack.
*/}}
{{- define "upgrade-gate.v1._footprint" -}}
{{- $config := . -}}
{{- $objects := include "upgrade-gate.v1._footprint-candidates" $config | fromJson -}}
{{- $ownsTheRelease := and $config.marker (eq $config.valuesKey "upgradeGate") -}}
{{- $found := dict "workloads" list "claims" list "own" list -}}
{{- range $objects.items -}}
  {{- $isHelms := eq (get .labels "app.kubernetes.io/managed-by") "Helm" -}}
  {{- if .isSelected -}}
    {{- $_ := set $found .group (append (get $found .group) .) -}}
  {{- else if and $ownsTheRelease $isHelms (eq .group "workloads") (eq .namespace $config.namespace)
    (eq .release (printf "%s/%s" $config.namespace $config.release)) -}}
    {{- $_ := set $found "own" (append $found.own .) -}}
  {{- end -}}
{{- end -}}
{{- dict "workloads" ($found.workloads | default $found.own) "claims" $found.claims "hasCluster" $objects.hasCluster | toJson -}}
{{- end -}}

{{/*
Gives hasCluster, and as items every workload and claim in the footprint's namespaces, as JSON. Takes config.
Each has group, name, namespace, labels, the release that Helm has marked it with, and whether the footprint selects it.
*/}}
{{- define "upgrade-gate.v1._footprint-candidates" -}}
{{- $config := . -}}
{{- $selectors := dict -}}
{{- range $config.bundle.footprint -}}
  {{- if include "upgrade-gate.v1._applies" (list $config .) -}}
    {{- $namespace := include "upgrade-gate.v1._namespace-of" (list $config .) -}}
    {{- $_ := set $selectors $namespace (append (get $selectors $namespace | default list) (include "upgrade-gate.v1._with-vars" (list $config .selector))) -}}
  {{- end -}}
{{- end -}}
{{- $namespaces := keys $selectors -}}
{{- if and $config.marker (eq $config.valuesKey "upgradeGate") -}}{{- $namespaces = append $namespaces $config.namespace -}}{{- end -}}

{{- $hasCluster := false -}}
{{- $items := list -}}
{{- range $namespace := uniq $namespaces | sortAlpha -}}
  {{- $lists := dict -}}
  {{- range $kind := list "Deployment" "StatefulSet" "DaemonSet" -}}{{- $_ := set $lists $kind (lookup "apps/v1" $kind $namespace "") -}}{{- end -}}
  {{- /* The chart grants a list of claims only where the footprint looks. */ -}}
  {{- if hasKey $selectors $namespace -}}{{- $_ := set $lists "PersistentVolumeClaim" (lookup "v1" "PersistentVolumeClaim" $namespace "") -}}{{- end -}}
  {{- range $kind, $list := $lists -}}
    {{- $hasCluster = or $hasCluster (not (empty $list)) -}}
    {{- range $list.items -}}
      {{- $labels := .metadata.labels | default dict -}}
      {{- $annotations := .metadata.annotations | default dict -}}
      {{- $isSelected := false -}}
      {{- range get $selectors $namespace | default list -}}
        {{- $isSelected = or $isSelected (not (include "upgrade-gate.v1._unmet-terms" (list . $labels))) -}}
      {{- end -}}
      {{- $items = append $items (dict "group" (ternary "claims" "workloads" (eq $kind "PersistentVolumeClaim"))
        "name" (printf "%s %s/%s" $kind $namespace .metadata.name) "namespace" $namespace "labels" $labels "isSelected" $isSelected
        "release" (printf "%s/%s" (get $annotations "meta.helm.sh/release-namespace") (get $annotations "meta.helm.sh/release-name"))) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- dict "hasCluster" $hasCluster "items" $items | toJson -}}
{{- end -}}

{{/* Gives the terms of a label selector that some labels do not meet. Takes the selector and the labels. */}}
{{- define "upgrade-gate.v1._unmet-terms" -}}
{{- $labels := last . -}}
{{- range $term := regexFindAll `[^,(]+(\([^)]*\))?` (first .) -1 -}}
  {{- $key := regexFind `[^\s!=<>(]+` $term -}}
  {{- $operator := regexFind `!=|==?|[<>]|\s(not)?in\b` $term | trim -}}
  {{- $values := regexReplaceAll `^.*?(!=|==?|[<>]|\()|[\s)]` $term "" | splitList "," -}}
  {{- $isSet := hasKey $labels $key -}}
  {{- $value := get $labels $key -}}
  {{- $isMet := and $isSet (has $value $values) -}}
  {{- if has $operator (list "!=" "notin") -}}
    {{- $isMet = not $isMet -}}
  {{- else if has $operator (list "<" ">") -}}
    {{- $difference := sub (atoi $value) (atoi (first $values)) -}}
    {{- $isMet = and (regexMatch `^[0-9]+$` $value) (ternary (lt $difference 0) (gt $difference 0) (eq $operator "<")) -}}
  {{- else if not $operator -}}
    {{- $isMet = ne $isSet (contains "!" $term) -}}
  {{- end -}}
  {{- if not $isMet -}}{{- $term -}}{{- end -}}
{{- end -}}
{{- end -}}
