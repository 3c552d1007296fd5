{{/* Nobody may move to a release that its own bundle blocks. Takes the move. */}}
{{- define "upgrade-gate.v1._precheck-rule-blocked" -}}
{{- range and (not .stays) .policy.blocked | default list -}}
  {{- $start := include "upgrade-gate.v1._version-key" .version -}}
  {{- $holds := eq $start $.target -}}
  {{- if .through -}}{{- $holds = and (le $start $.targetCore) (lt $.targetCore (include "upgrade-gate.v1._version-past" .through)) -}}{{- end -}}
  {{- if $holds -}}
    {{- include "upgrade-gate.v1._precheck-finding" (dict "code" "version-blocked" "comesFirst" true
      "summary" "installs a blocked release" "advice" (printf "Choose a later release than %s." (.through | default $.targetName))) -}}
  {{- end -}}
{{- end -}}
{{- end -}}
