{{/* Nobody may move to a release that its own bundle blocks. Takes the move. */}}
{{- define "upgrade-gate.v1._precheck-rule-blocked" -}}
{{- range and (not .stays) .policy.blocked | default list -}}
  {{- if eq (include "upgrade-gate.v1._version-key" .version) $.target -}}
    {{- include "upgrade-gate.v1._precheck-finding" (dict "code" "version-blocked" "comesFirst" true
      "summary" "installs a blocked release" "advice" (printf "Choose a later release than %s." $.targetName)) -}}
  {{- end -}}
{{- end -}}
{{- end -}}
