{{/* The one rule that a writer or a task needs. */}}
{{- define "upgrade-gate.v1._receipt-rule" -}}
{{- dict "apiGroups" (list "") "resources" (list "configmaps") "verbs" (list "get" "patch" "create")
  "resourceNames" (list (printf "%s-upgrade-receipt" .instance)) | toJson -}}
{{- end -}}

{{/* A role and its binding. Takes g, name, rules, subjects, and perhaps annotations and clusterWide. */}}
{{- define "upgrade-gate.v1._grant" -}}
{{- $kind := ternary "Role" "ClusterRole" (empty .clusterWide) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- include "upgrade-gate.v1._metadata" . | nindent 2 }}
rules: {{- toYaml .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- include "upgrade-gate.v1._metadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ .name | quote }}}
subjects: {{- toYaml .subjects | nindent 2 }}
{{- end -}}

{{/* An account of our own, or the operator's, with its rights. Takes g, name, rules, and perhaps annotations and clusterRules. */}}
{{- define "upgrade-gate.v1._account" -}}
{{- $g := .g -}}
{{- if not $g.values.serviceAccountName }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "upgrade-gate.v1._metadata" . | nindent 2 }}
automountServiceAccountToken: false
{{- end }}
{{- if $g.createRoles }}
{{- $subjects := list (dict "kind" "ServiceAccount" "namespace" $g.namespace "name" ($g.values.serviceAccountName | default .name)) }}
{{- $common := dict "g" $g "subjects" $subjects "annotations" .annotations }}
{{- include "upgrade-gate.v1._grant" (merge (dict "name" .name "rules" .rules) $common) }}
{{- if .clusterRules }}
{{- $name := printf "%s:%s" $g.namespace .name }}
{{- include "upgrade-gate.v1._grant" (merge (dict "name" $name "rules" .clusterRules "clusterWide" true) $common) }}
{{- end }}
{{- end }}
{{- end -}}

{{/* Lasting rights for tasks in any namespace, even one that does not exist yet. Takes g, and perhaps keep. */}}
{{- define "upgrade-gate.v1._reporters" -}}
{{- $g := .g -}}
{{- $subjects := list -}}
{{- range $g.values.reporters -}}
  {{- $account := required "upgrade-gate: each of upgradeGate.reporters needs a serviceAccount" .serviceAccount -}}
  {{- $subjects = append $subjects (dict "kind" "ServiceAccount" "name" $account "namespace" (.namespace | default $g.namespace)) -}}
{{- end -}}
{{- $forbidden := eq (toString ($g.values.rbac | default dict).create) "false" -}}
{{- /* Helm never deletes a kept binding, so one with no subjects is how the last reporter loses its rights. */ -}}
{{- if and (not $forbidden) (or $subjects (and .keep $g.createRoles)) }}
{{- include "upgrade-gate.v1._grant" (dict "g" $g "name" (include "upgrade-gate.v1._name" (list $g.prefix "upgrade-reporters"))
  "rules" (list (include "upgrade-gate.v1._receipt-rule" $g | fromJson)) "subjects" $subjects
  "annotations" (ternary dict (dict "helm.sh/resource-policy" "keep") (empty .keep))) }}
{{- end }}
{{- end -}}

{{/* The reads that the bundle names, as {"near": rules in the gate's namespace, "far": rules outside it}. */}}
{{- define "upgrade-gate.v1._reads" -}}
{{- $g := . -}}
{{- $reads := list -}}
{{- range $g.bundle.footprint -}}
  {{- $reads = append $reads (dict "entry" . "group" "apps" "resources" (list "deployments" "statefulsets" "daemonsets") "verb" "list") -}}
  {{- $reads = append $reads (dict "entry" . "group" "" "resources" (list "persistentvolumeclaims") "verb" "list") -}}
{{- end -}}
{{- if $g.marker -}}
  {{- $reads = append $reads (dict "entry" dict "group" "" "resources" (list "configmaps") "verb" "get" "name" $g.marker) -}}
  {{- if eq $g.valuesKey "upgradeGate" -}}
    {{- /* The release's own workloads are a footprint too. */ -}}
    {{- $reads = append $reads (dict "entry" dict "group" "apps" "resources" (list "deployments" "statefulsets" "daemonsets") "verb" "list") -}}
  {{- end -}}
{{- end -}}
{{- with $g.bundle.legacyMarker -}}
  {{- if .configMap -}}
    {{- $reads = append $reads (dict "entry" . "group" "" "resources" (list "configmaps") "verb" "get" "name" .configMap) -}}
  {{- else if .objectName -}}
    {{- with include "upgrade-gate.v1._named-resource" . | fromJson -}}
      {{- $reads = append $reads (merge (dict "entry" $g.bundle.legacyMarker "verb" "get" "name" $g.bundle.legacyMarker.objectName) .) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- range $g.bundle.components -}}
  {{- $entry := merge (pick . "when") (.workload | default dict) -}}
  {{- if has $entry.kind (list "Deployment" "StatefulSet" "DaemonSet") -}}
    {{- $reads = append $reads (dict "entry" $entry "group" "apps" "resources" (list (print (lower $entry.kind) "s")) "verb" "get" "name" $entry.name) -}}
    {{- $reads = append $reads (dict "entry" $entry "group" "" "resources" (list "pods") "verb" "list") -}}
  {{- end -}}
{{- end -}}
{{- range $g.bundle.requires -}}
  {{- $reads = append $reads (dict "entry" . "group" "" "resources" (list "configmaps") "verb" "get" "name" (print .instance "-upgrade-receipt")) -}}
{{- end -}}
{{- range $check := $g.bundle.health -}}
  {{- with include "upgrade-gate.v1._named-resource" $check | fromJson -}}
    {{- $name := ternary ($check.objectName | default $check.name) "" (empty $check.selector) -}}
    {{- $reads = append $reads (merge (dict "entry" $check "verb" "list" "name" $name) .) -}}
  {{- end -}}
{{- end -}}

{{- $rules := dict "near" list "far" list -}}
{{- range $read := $reads -}}
  {{- if include "upgrade-gate.v1._applies" (list $g $read.entry) -}}
    {{- $namespace := include "upgrade-gate.v1._with-vars" (list $g $read.entry.namespace) | default $g.namespace -}}
    {{- $rule := dict "apiGroups" (list $read.group) "resources" $read.resources "verbs" (list $read.verb) -}}
    {{- with include "upgrade-gate.v1._with-vars" (list $g $read.name) -}}{{- $_ := set $rule "resourceNames" (list .) -}}{{- end -}}
    {{- $isNear := and (eq $namespace $g.namespace) (not $read.entry.clusterScoped) -}}
    {{- $side := ternary "near" "far" $isNear -}}
    {{- $_ := set $rules $side (append (get $rules $side) $rule | uniq) -}}
  {{- end -}}
{{- end -}}
{{- toJson $rules -}}
{{- end -}}

{{/* The group and resources of an entry with apiVersion and resource. What the gate will reject is not granted either. */}}
{{- define "upgrade-gate.v1._named-resource" -}}
{{- $resource := toString .resource | trim -}}
{{- $group := regexReplaceAll "/?[^/]*$" (toString .apiVersion | trim) "" -}}
{{- $isValid := and (ne $resource "secrets") (regexMatch "^[-.a-z0-9]+$" (print $resource $group)) -}}
{{- ternary (dict "group" $group "resources" (list $resource)) dict $isValid | toJson -}}
{{- end -}}
