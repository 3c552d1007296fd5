{{/* What a template can see of an installation's workloads and volume claims. */}}

{{/*
Gives what the gate would find, as JSON: workloads and claims, each with a name and labels. Takes config and the cluster.
If the footprint selects no workload, the release's own count, and then its deployed revision, except in a subchart or a stack.
In a subchart, the objects of other charts do not count.
*/}}
{{- define "upgrade-gate.v2._footprint" -}}
{{- $config := first . -}}
{{- $objects := (last .).objects -}}
{{- $ownsTheRelease := and $config.markerName (not $config.isSubchart) -}}
{{- $found := dict "workloads" list "claims" list "own" list -}}
{{- $namesOfSiblings := list -}}
{{- range $group := list "workloads" "claims" -}}
  {{- range $objects.items -}}
    {{- $name := get .labels "app.kubernetes.io/name" | default (get .labels "app") -}}
    {{- if ne .group $group -}}
      {{- /* Claims come second, because only a workload shows which names are a sibling's. */ -}}
    {{- else if and .isSelected $config.isSubchart (include "upgrade-gate.v2._names-another-chart" (list $config .labels)) -}}
      {{- $namesOfSiblings = append $namesOfSiblings $name | compact -}}
    {{- else if .isSelected -}}
      {{- if not (and (eq $group "claims") (has $name $namesOfSiblings)) -}}{{- $_ := set $found $group (append (get $found $group) .) -}}{{- end -}}
    {{- else if and $ownsTheRelease (eq $group "workloads") (include "upgrade-gate.v2._is-of-the-release" (list $config .)) -}}
      {{- $_ := set $found "own" (append $found.own .) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- $revision := list -}}
{{- with (last .).traces.deployed -}}{{- $revision = list (dict "name" (print "Helm's deployed revision " (base .)) "labels" dict) -}}{{- end -}}
{{- dict "workloads" ($found.workloads | default $found.own | default $revision) "claims" $found.claims | toJson -}}
{{- end -}}

{{/* Gives nothing unless Helm has marked a workload as this release's, or its pods say so. Takes config and one of those items. */}}
{{- define "upgrade-gate.v2._is-of-the-release" -}}
{{- $config := first . -}}
{{- with last . -}}
  {{- if eq .namespace $config.namespace -}}
    {{- $isMarked := eq .release (printf "%s/%s" $config.namespace $config.release) -}}
    {{- $isRendered := and (hasSuffix "/" .release) (not .hasOwner) (eq (dig "app.kubernetes.io/managed-by" "Helm" .labels) "Helm") -}}
    {{- $podsSaySo := and $isRendered (eq .podInstance $config.release) (hasKey .labels "app.kubernetes.io/instance") -}}
    {{- if or $isMarked (and $podsSaySo (not (include "upgrade-gate.v2._names-another-chart" (list $config .labels)))) -}}true{{- end -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{/*
Gives hasCluster, and as items every workload in a footprint's namespaces, as JSON. Takes config, footprint, and withClaims to add claims.
Each has group, name, namespace, labels, images, its pods' instance label, the release that Helm has marked it with, whether it has
an owner, and whether the footprint selects it. A workload that may be ours also has its rollout, as in _rollouts.tpl.
*/}}
{{- define "upgrade-gate.v2._list-objects" -}}
{{- $config := .config -}}
{{- $selectors := dict -}}
{{- range .footprint -}}
  {{- if and (not .resource) (include "upgrade-gate.v2._applies" (list $config .)) -}}
    {{- $namespace := include "upgrade-gate.v2._namespace-of" (list $config .) -}}
    {{- $_ := set $selectors $namespace (append (get $selectors $namespace | default list) (include "upgrade-gate.v2._with-vars" (list $config .selector))) -}}
  {{- end -}}
{{- end -}}
{{- $namespaces := keys $selectors -}}
{{- if and $config.markerName (not $config.isSubchart) -}}{{- $namespaces = append $namespaces $config.namespace -}}{{- end -}}

{{- $hasCluster := false -}}
{{- $items := list -}}
{{- range $namespace := uniq $namespaces | sortAlpha -}}
  {{- $lists := dict -}}
  {{- range $kind := list "Deployment" "StatefulSet" "DaemonSet" -}}{{- $_ := set $lists $kind (lookup "apps/v1" $kind $namespace "") -}}{{- end -}}
  {{- /* The chart grants a list of claims only where the footprint looks. */ -}}
  {{- if and $.withClaims (hasKey $selectors $namespace) -}}{{- $_ := set $lists "PersistentVolumeClaim" (lookup "v1" "PersistentVolumeClaim" $namespace "") -}}{{- end -}}
  {{- range $kind, $list := $lists -}}
    {{- $hasCluster = or $hasCluster (not (empty $list)) -}}
    {{- range $list.items -}}
      {{- $labels := .metadata.labels | default dict -}}
      {{- $annotations := .metadata.annotations | default dict -}}
      {{- $isSelected := false -}}
      {{- range get $selectors $namespace | default list -}}
        {{- $isSelected = or $isSelected (not (include "upgrade-gate.v2._unmet-terms" (list . $labels))) -}}
      {{- end -}}
      {{- $images := list -}}
      {{- range dig "spec" "template" "spec" "containers" list . -}}{{- $images = append $images (splitList "@" (.image | default "") | first) -}}{{- end -}}
      {{- $item := dict "images" $images "group" (ternary "claims" "workloads" (eq $kind "PersistentVolumeClaim"))
        "name" (printf "%s %s/%s" $kind $namespace .metadata.name) "namespace" $namespace "labels" $labels "isSelected" $isSelected
        "hasOwner" (hasKey .metadata "ownerReferences")
        "podInstance" (dig "spec" "template" "metadata" "labels" "app.kubernetes.io/instance" "" .)
        "release" (printf "%s/%s" (get $annotations "meta.helm.sh/release-namespace") (get $annotations "meta.helm.sh/release-name")) -}}
      {{- if and (eq $item.group "workloads") (or $isSelected (include "upgrade-gate.v2._is-of-the-release" (list $config $item))) -}}
        {{- $_ := set $item "rollout" (include "upgrade-gate.v2._rollout" (set . "kind" $kind) | fromJson) -}}
      {{- end -}}
      {{- $items = append $items $item -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- dict "hasCluster" $hasCluster "items" $items | toJson -}}
{{- end -}}

{{/* Gives the terms of a label selector that some labels do not meet. Takes the selector and the labels. */}}
{{- define "upgrade-gate.v2._unmet-terms" -}}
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
