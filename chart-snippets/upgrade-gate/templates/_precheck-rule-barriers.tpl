{{/* A move must not cross a barrier until an operator has waived it. Under `step: none`, the next major is one. Takes the move. */}}
{{- define "upgrade-gate.v1._precheck-rule-barriers" -}}
{{- if and .floor (not .stays) -}}
  {{- $move := . -}}
  {{- $start := include "upgrade-gate.v1._version-core" .floor -}}
  {{- $barriers := dict -}}
  {{- if eq .step "none" -}}
    {{- $version := printf "%s.0.0" (include "upgrade-gate.v1._precheck-first-major-above" $start) -}}
    {{- $_ := set $barriers (include "upgrade-gate.v1._version-key" $version) (dict "version" $version "url" .policy.url) -}}
  {{- end -}}
  {{- range .policy.barriers -}}
    {{- if include "upgrade-gate.v1._precheck-applies" (list $move .) -}}{{- $_ := set $barriers (include "upgrade-gate.v1._version-key" .version) . -}}{{- end -}}
  {{- end -}}

  {{- range $key, $barrier := $barriers -}}
    {{- if and (lt $start $key) (le $key $move.targetCore) -}}
      {{- $name := trimPrefix "v" $barrier.version -}}
      {{- include "upgrade-gate.v1._precheck-finding" (dict "code" "barrier-crossed" "subject" $name "hidesRoute" true "url" $barrier.url
        "summary" (printf "needs manual work to take %s to %s" $move.config.bundle.stack $name)) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- end -}}
