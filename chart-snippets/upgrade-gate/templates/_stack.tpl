{{/* The whole of stack-gate or stack-receipt. Takes context, and the public template to include. */}}
{{- define "upgrade-gate.v1._stack" -}}
{{- $root := .context -}}
{{- $text := $root.Values.bundle -}}
{{- if not (and $text (kindIs "string" $text)) -}}
  {{- fail "upgrade-gate: set 'bundle' to the text of bundle.yaml on every run, as with --set-file bundle=bundle.yaml." -}}
{{- end -}}
{{- /* Helm adds these two, and an umbrella may add "enabled" for its condition. */ -}}
{{- $own := omit $root.Values "global" "upgrade-gate" -}}
{{- if contains "/charts/" $root.Template.BasePath -}}{{- $own = omit $own "enabled" -}}{{- end -}}
{{- $keys := include "upgrade-gate.v1._keys-from" 1 | fromJson -}}
{{- $values := (include "upgrade-gate.v1._check" (dict "value" $own "kind" $keys.stack "path" "") | fromJson).value -}}
{{- $bundle := fromYaml $text -}}
{{- $given := $values.version | default "" -}}
{{- /* No rollback hooks: rolling back one of these releases changes no workload. */ -}}
{{- $args := dict "context" $root "bundle" $text "version" $given "rollback" false "ofStack" true
  "instance" ($values.instance | default $bundle.stack) "vars" $values.vars -}}
{{- include .template $args }}
{{- $g := include "upgrade-gate.v1._release" $args | fromJson }}
---
# Tools that act on a difference ignore hooks, or skip a release that has none. This object makes one.
apiVersion: v1
kind: ConfigMap
metadata: {{- include "upgrade-gate.v1._metadata" (dict "g" $g "name" (include "upgrade-gate.v1._name" (list $g.prefix "bundle"))) | nindent 2 }}
data:
  version: {{ include "upgrade-gate.v1._version" $g | quote }}
  digest: {{ $bundle.digest | default (print "sha256:" (sha256sum $text)) | quote }}
  settings: {{ list $root.Values.vars $g.values | toJson | sha256sum | quote }}
{{- end -}}
