{{/*
The precheck compares versions by their keys. A key is text that sorts as SemVer orders the versions, so `lt` and `eq` work
on it. It has three numbers of 19 digits, perhaps "~." and a fourth, then "~" for a release or "-" and the parts of a prerelease,
and then "$".
*/}}

{{/* Gives the key of a version as Helm accepts it, or nothing for anything else. */}}
{{- define "upgrade-gate.v1._version-key" -}}
{{- $text := ternary . "" (kindIs "string" .) | trim -}}
{{- if contains "+part4." $text -}}{{- $text = include "upgrade-gate.v1._versions-as-written" $text -}}{{- end -}}
{{- $numbers := replace "+" "-" $text | splitList "-" | first -}}
{{- $suffix := trimPrefix $numbers $text -}}
{{- /* No counts in the pattern: Helm compiles it anew at every call, and they would make that slow. */ -}}
{{- $isValid := and $text (le (len $numbers) 18) (regexMatch `^[vV]?\d+(\.\d+)?(\.\d+)?(\.\d+)?$` $numbers) -}}
{{- if and $isValid $suffix -}}
  {{- $part := `(0|[1-9][0-9]*|[0-9]*[-A-Za-z][-0-9A-Za-z]*)` -}}
  {{- $isValid = regexMatch (printf `^(-%s(\.%s)*)?(\+[-0-9A-Za-z]+(\.[-0-9A-Za-z]+)*)?$` $part $part) $suffix -}}
{{- end -}}
{{- if $isValid -}}
  {{- $all := concat (trimAll "vV" $numbers | splitList ".") (list "0" "0" "0") -}}
  {{- $key := include "upgrade-gate.v1._version-of" $all -}}
  {{- with index $all 3 | atoi -}}{{- $key = replace "$" (printf ".%019d~$" .) $key -}}{{- end -}}
  {{- with splitList "+" $suffix | first | trimPrefix "-" -}}
    {{- $parts := list -}}
    {{- range splitList "." . -}}
      {{- /* A number sorts below a word. */ -}}
      {{- $parts = append $parts (ternary (printf "0%019d" (atoi .)) (print "1" .) (regexMatch `^[0-9]+$` .)) -}}
    {{- end -}}
    {{- $key = print (trimSuffix "~$" $key) "-" (join "%" $parts) "$" -}}
  {{- end -}}
  {{- $key -}}
{{- end -}}
{{- end -}}

{{/* Gives the key of a release. Takes its major, minor and patch. */}}
{{- define "upgrade-gate.v1._version-of" -}}
{{- printf "%019d.%019d.%019d~$" (index . 0 | toString | atoi) (index . 1 | toString | atoi) (index . 2 | toString | atoi) -}}
{{- end -}}

{{/* Gives "major", "minor" or "patch" of a key, as a number. Takes that word and the key. */}}
{{- define "upgrade-gate.v1._version-number" -}}
{{- $start := get (dict "major" 0 "minor" 20 "patch" 40) (first .) -}}
{{- last . | substr $start (add $start 19 | int) | atoi -}}
{{- end -}}

{{/* Gives the first release of the next "major", "minor" or "patch". Takes that word and a key. */}}
{{- define "upgrade-gate.v1._version-next" -}}
{{- $numbers := list -}}
{{- range $part := list "major" "minor" "patch" -}}
  {{- $number := include "upgrade-gate.v1._version-number" (list $part (last $)) | atoi -}}
  {{- if eq $part (first $) -}}
    {{- include "upgrade-gate.v1._version-of" (concat $numbers (list (add1 $number) 0 0)) -}}
  {{- end -}}
  {{- $numbers = append $numbers $number -}}
{{- end -}}
{{- end -}}

{{/* Gives the key of the first release past a `through`. "3" ends with that major, "3.1" with that minor, and "3.1.4" with itself. */}}
{{- define "upgrade-gate.v1._version-past" -}}
{{- $numbers := regexFind `[.0-9]+` . | splitList "." -}}
{{- append (initial $numbers) (last $numbers | atoi | add1) | join "." | include "upgrade-gate.v1._version-key" -}}
{{- end -}}

{{/* Gives a key without its prerelease. */}}
{{- define "upgrade-gate.v1._version-core" -}}
{{- if contains "-" . }}{{ splitList "-" . | first }}~${{ else }}{{ . }}{{ end -}}
{{- end -}}

{{/* Gives a key below this one, and above every lower one. */}}
{{- define "upgrade-gate.v1._version-just-below" -}}
{{- trimSuffix "$" . }}#
{{- end -}}

{{/* Gives the release of a key as text, such as 2.3.0. */}}
{{- define "upgrade-gate.v1._version-name" -}}
{{- regexReplaceAll `\b0+([0-9])` (regexFind `^[.0-9]+(~\.[0-9]+)?` . | replace "~" "") "${1}" -}}
{{- end -}}
