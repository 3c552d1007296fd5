{{/* The one rule that a writer or a task needs. */}}
{{- define "upgrade-gate.v1._receipt-rule" -}}
{{- dict "apiGroups" (list "") "resources" (list "configmaps") "verbs" (list "get" "patch" "create")
  "resourceNames" (list (printf "%s-upgrade-receipt" .instance)) | toJson -}}
{{- end -}}

{{- define "upgrade-gate.v1._event-rule" -}}
{{- dict "apiGroups" (list "") "resources" (list "events") "verbs" (list "create") | toJson -}}
{{- end -}}

{{/* A role and its binding. Takes rules and subjects, and what _metadata takes. */}}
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

{{/* An account of our own, or the operator's, with its rights and its way to the API server. Takes what _rights takes. */}}
{{- define "upgrade-gate.v1._account" -}}
{{- $g := .g -}}
{{- if not $g.values.serviceAccountName }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "upgrade-gate.v1._metadata" . | nindent 2 }}
automountServiceAccountToken: false
{{- end }}
{{- include "upgrade-gate.v1._rights" . }}
{{- include "upgrade-gate.v1._network-policy" . }}
{{- end -}}

{{/*
The roles of an account. Takes g, name, and perhaps annotations, the account if it has another name, rules for our own
namespace, and reads as in _reads.tpl.
*/}}
{{- define "upgrade-gate.v1._rights" -}}
{{- $g := .g -}}
{{- /* By namespace, with "" for the whole cluster. */ -}}
{{- $rules := dict $g.namespace (.rules | default list) -}}
{{- range $read := .reads -}}
  {{- if include "upgrade-gate.v1._applies" (list $g $read.entry) -}}
    {{- $rule := dict "apiGroups" (list $read.group) "resources" $read.resources "verbs" (list $read.verb) -}}
    {{- with include "upgrade-gate.v1._with-vars" (list $g $read.name) -}}{{- $_ := set $rule "resourceNames" (list .) -}}{{- end -}}
    {{- $scope := include "upgrade-gate.v1._namespace-of" (list $g $read.entry) -}}
    {{- /* On a fresh cluster the other namespaces do not exist yet, so no Role can be put in them. */ -}}
    {{- $needsClusterRole := and (ne $scope $g.namespace) $g.clusterRoles (not $read.namespaceExists) -}}
    {{- if or $read.entry.clusterScoped $needsClusterRole -}}{{- $scope = "" -}}{{- end -}}
    {{- $_ := set $rules $scope (append (get $rules $scope | default list) $rule) -}}
  {{- end -}}
{{- end -}}

{{- $account := $g.values.serviceAccountName | default .account | default .name -}}
{{- $subjects := list (dict "kind" "ServiceAccount" "namespace" $g.namespace "name" $account) -}}
{{- range $scope, $granted := $rules -}}
  {{- if and $g.createRoles $granted -}}
    {{- if not (or $scope $g.clusterRoles) -}}
      {{- fail (printf "upgrade-gate: %s.rbac.clusterWide is false, and the bundle reads a resource that has no namespace. Grant that to an account of your own." $g.valuesKey) -}}
    {{- end -}}
    {{- $name := ternary $.name (printf "%s:%s" $g.namespace $.name) (eq $scope $g.namespace) -}}
    {{- include "upgrade-gate.v1._grant" (dict "g" $g "name" $name "rules" (uniq $granted) "subjects" $subjects
      "annotations" $.annotations "namespace" $scope "clusterWide" (empty $scope)) }}
  {{- end -}}
{{- end -}}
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
