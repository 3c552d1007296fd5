{{/* A move may go back only as far as the target's policy and that of the installed release both allow. Takes the move. */}}
{{- define "upgrade-gate.v1._precheck-rule-downgrade" -}}
{{- if and .highest (not .stays) -}}
  {{- $policies := list .policy.downgrade .baseline.downgrade (.marker | default dict).downgrade | compact -}}
  {{- /* Only the gate knows how far back an irreversible migration reaches, and under a new alias nothing does. */ -}}
  {{- if or .config.underOtherNames (and .config.isAlone (regexMatch `"irreversible"\s*:\s*true` (toString (.receipt | default dict).declared))) -}}
    {{- $policies = append $policies "never" -}}
  {{- end -}}

  {{- /* The move must not end below this. A word that only a later release knows counts as "never". */ -}}
  {{- $limit := .highest -}}
  {{- $target := .target -}}
  {{- if not (without $policies "within-major" "within-minor") -}}
    {{- $major := include "upgrade-gate.v1._version-number" (list "major" .highest) -}}
    {{- $minor := ternary (include "upgrade-gate.v1._version-number" (list "minor" .highest)) 0 (has "within-minor" $policies) -}}
    {{- $limit = include "upgrade-gate.v1._version-of" (list $major $minor 0) -}}
    {{- $target = .targetCore -}}
  {{- else if .ignoresSuffixes -}}
    {{- $limit = include "upgrade-gate.v1._version-core" .highest -}}
    {{- $target = .targetCore -}}
  {{- end -}}

  {{- if lt $target $limit -}}
    {{- $finding := dict "code" "downgrade" "comesFirst" true "summary" "goes back too far" -}}
    {{- $advice := printf "Choose %s or later. If you have restored the data as it was under %s, add %s to the upgrade."
      .baseline.highest .targetName (include "upgrade-gate.v1._precheck-waiver-flag" (list . (list $finding))) -}}
    {{- include "upgrade-gate.v1._precheck-finding" (set $finding "advice" $advice) -}}
  {{- end -}}
{{- end -}}
{{- end -}}
