{{/*
Gives the findings of all rules, as a YAML list. Takes the move, as each rule does. A finding has these:

  code, subject   as the gate gives them
  summary         what the move does wrong
  advice          what to do next. A finding with none is followed by the advice to waive it
  end             the end of the range that the move skips, if it skips one
  isClosed        true if every release of that range is blocked
  comesFirst      true if no other advice helps until this is followed
  hidesRoute      true if the gate reports no skipped range beside it
*/}}
{{- define "upgrade-gate.v2._findings" -}}
{{- include "upgrade-gate.v2._rule-receipt" . -}}
{{- if and .config.isAlone (ne .baseline.case "fresh") -}}{{- include "upgrade-gate.v2._rule-irreversible" . -}}{{- end -}}
{{- if not .stays -}}
  {{- if .floor -}}
    {{- include "upgrade-gate.v2._rule-barriers" . -}}
    {{- include "upgrade-gate.v2._rule-lines" . -}}
    {{- include "upgrade-gate.v2._rule-stops" . -}}
    {{- include "upgrade-gate.v2._rule-migrations" . -}}
  {{- end -}}
  {{- if .highest -}}
    {{- include "upgrade-gate.v2._rule-digest" . -}}
    {{- include "upgrade-gate.v2._rule-downgrade" . -}}
    {{- if and .floor .unfinished -}}{{- include "upgrade-gate.v2._rule-rollout" . -}}{{- end -}}
  {{- end -}}
  {{- include "upgrade-gate.v2._rule-blocked" . -}}
{{- end -}}
{{- end -}}

{{/* Writes one finding, as an entry of that list. */}}
{{- define "upgrade-gate.v2._finding" }}
- {{ toJson . }}
{{ end -}}

{{/* Writes a finding if the move jumps over a range. Takes the move, and the finding with the range's start and end. */}}
{{- define "upgrade-gate.v2._if-skipped" -}}
{{- $move := first . -}}
{{- $range := last . -}}
{{- if and (lt $move.floor $range.start) (include "upgrade-gate.v2._reaches" (list $move.target $range.end)) -}}
  {{- $advice := printf "Install %s first. It may prepare data that %s needs." (include "upgrade-gate.v2._hop" (list $move $range.start $range.end)) $move.targetName -}}
  {{- $isClosed := include "upgrade-gate.v2._is-all-blocked" . -}}
  {{- if $isClosed -}}
    {{- $advice = printf "There is no route, because every release from %s and below %s is blocked. Ask your vendor for a release that is not."
      (include "upgrade-gate.v2._version-name" $range.start) (include "upgrade-gate.v2._version-name" $range.end) -}}
  {{- end -}}
  {{- include "upgrade-gate.v2._finding" (merge (dict "advice" $advice "isClosed" $isClosed) $range) -}}
{{- end -}}
{{- end -}}

{{/* Gives nothing unless every release of a range is blocked. Takes the move and the range. */}}
{{- define "upgrade-gate.v2._is-all-blocked" -}}
{{- $blocked := (first .).blocked -}}
{{- $at := (last .).start -}}
{{- /* Each round gets past at least one entry, if any holds. */ -}}
{{- range $blocked -}}
  {{- range $blocked -}}
    {{- if include "upgrade-gate.v2._is-blocked-by" (list $at .) -}}
      {{- $at = include "upgrade-gate.v2._version-successor" $at -}}
      {{- with .through -}}{{- $at = include "upgrade-gate.v2._version-past" . -}}{{- end -}}
    {{- end -}}
  {{- end -}}
  {{- if eq $at (last $).start -}}{{- break -}}{{- end -}}
{{- end -}}
{{- if ne $at (last .).start -}}{{- include "upgrade-gate.v2._reaches" (list $at (last .).end) -}}{{- end -}}
{{- end -}}

{{/* Gives nothing unless an entry of `blocked` holds a version. Takes its key and the entry. */}}
{{- define "upgrade-gate.v2._is-blocked-by" -}}
{{- $key := first . -}}
{{- $start := include "upgrade-gate.v2._version-key" (last .).version -}}
{{- with (last .).through -}}
  {{- if not (include "upgrade-gate.v2._reaches" (list $key (include "upgrade-gate.v2._version-past" .))) -}}{{- include "upgrade-gate.v2._reaches" (list $key $start) -}}{{- end -}}
{{- else -}}
  {{- if eq $key $start -}}true{{- end -}}
{{- end -}}
{{- end -}}

{{/* Gives nothing unless a stop or a barrier holds here. Takes the move and that. Data needs it if its var has ever been true. */}}
{{- define "upgrade-gate.v2._holds" -}}
{{- $move := first . -}}
{{- $switch := (last .).when | default "" -}}
{{- if has $switch $move.memory.switchedOn -}}
  true
{{- else if ne (get ($move.baseline.switches | default dict) $switch | toString) "false" -}}
  {{- include "upgrade-gate.v2._applies" (list $move.config (last .)) -}}
{{- end -}}
{{- end -}}

{{/* The installed version must be known. */}}
{{- define "upgrade-gate.v2._rule-receipt" -}}
{{- $baseline := .baseline -}}
{{- if eq $baseline.case "doubt" -}}
  {{- include "upgrade-gate.v2._finding" (dict "code" "receipt-stale" "comesFirst" true "summary" (print "cannot be checked, because " $baseline.why)
    "advice" (print "State the version that runs: " (include "upgrade-gate.v2._how-to-adopt" .))) -}}
{{- else if eq $baseline.case "unversioned" -}}
  {{- include "upgrade-gate.v2._rule-first-line" . -}}
{{- else if $baseline.shown -}}
  {{- $adopted := include "upgrade-gate.v2._version-key" $baseline.lowest -}}
  {{- if or (lt $adopted (include "upgrade-gate.v2._version-key" $baseline.shown.lowest)) (gt $adopted (include "upgrade-gate.v2._version-key" $baseline.shown.highest)) -}}
    {{- $finding := dict "code" "adoption-mismatch" "comesFirst" true "hidesRoute" true
      "summary" (printf "adopts %s, and the cluster shows %s" $baseline.lowest $baseline.shown.lowest) -}}
    {{- $advice := printf "If that was reached by allowed steps, add %s to the upgrade instead. If the cluster is wrong, add %s."
      (include "upgrade-gate.v2._adoption-flag" (list . $baseline.shown.lowest)) (include "upgrade-gate.v2._waiver-flag" (list . (list $finding))) -}}
    {{- include "upgrade-gate.v2._finding" (set $finding "advice" $advice) -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{/* A cluster of unknown version may only enter the line of `receiptsSince`, which writes its first receipt. */}}
{{- define "upgrade-gate.v2._rule-first-line" -}}
{{- $since := include "upgrade-gate.v2._version-key" .policy.receiptsSince -}}
{{- $end := "" -}}
{{- if $since -}}
  {{- $end = include "upgrade-gate.v2._version-next" (list (ternary "minor" "major" (eq .step "minor")) $since) -}}
  {{- $core := include "upgrade-gate.v2._version-core" $since -}}
  {{- range include "upgrade-gate.v2._listed-lines" (list .step .policy.lines) | fromJsonArray -}}
    {{- if and (le .start $core) (lt $core .end) -}}{{- $end = .end -}}{{- end -}}
  {{- end -}}
{{- end -}}

{{- $finding := dict "code" "receipt-missing" "comesFirst" true "summary" "finds no receipt" -}}
{{- with .baseline.found -}}{{- $_ := set $finding "summary" (printf "finds %s and no receipt" .) -}}{{- end -}}
{{- $adopt := include "upgrade-gate.v2._how-to-adopt" . -}}
{{- $isPastFirstLine := and .highest (ge (include "upgrade-gate.v2._version-core" .highest) $end) -}}
{{- if and $since (lt .targetCore $end) -}}
  {{- /* It enters that line. */ -}}
{{- else if and .baseline.isUnfinished (not $isPastFirstLine) -}}
  {{- $advice := printf "The upgrade to %s did not finish. Apply it again first, with hooks." .baseline.highest -}}
  {{- include "upgrade-gate.v2._finding" (merge (dict "advice" $advice "end" $end) $finding) -}}
{{- else if and $since (not $isPastFirstLine) -}}
  {{- $advice := printf "If this installation is older than %s, install %s first. Otherwise do not go back: %s"
    .policy.receiptsSince (include "upgrade-gate.v2._hop" (list . $since $end)) $adopt -}}
  {{- include "upgrade-gate.v2._finding" (merge (dict "advice" $advice "end" $end) $finding) -}}
{{- else -}}
  {{- include "upgrade-gate.v2._finding" (merge (dict "advice" (print "Do not go back: " $adopt) "hidesRoute" (not (empty .highest))) $finding) -}}
{{- end -}}
{{- end -}}

{{/* A move must not cross a barrier until an operator has waived it. Under `step: none`, the next major is one. */}}
{{- define "upgrade-gate.v2._rule-barriers" -}}
{{- $move := . -}}
{{- $start := include "upgrade-gate.v2._version-core" .floor -}}
{{- $barriers := dict -}}
{{- if eq .step "none" -}}
  {{- $version := printf "%s.0.0" (include "upgrade-gate.v2._first-major-above" $start) -}}
  {{- $_ := set $barriers (include "upgrade-gate.v2._version-key" $version) (dict "version" $version "url" .policy.url) -}}
{{- end -}}
{{- range .policy.barriers -}}
  {{- if include "upgrade-gate.v2._holds" (list $move .) -}}{{- $_ := set $barriers (include "upgrade-gate.v2._version-key" .version) . -}}{{- end -}}
{{- end -}}
{{- range $key, $barrier := $barriers -}}
  {{- if and (include "upgrade-gate.v2._reaches" (list $move.target $key)) (not (include "upgrade-gate.v2._reaches" (list $move.floor $key))) -}}
    {{- $name := trimPrefix "v" $barrier.version -}}
    {{- include "upgrade-gate.v2._finding" (dict "code" "barrier-crossed" "subject" $name "hidesRoute" true "url" $barrier.url
      "summary" (printf "needs manual work to take %s to %s" $move.config.bundle.stack $name)) -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{/* Each major, or each minor, must be installed in order. So the next `maxSteps` lines are a range that a move must not jump. */}}
{{- define "upgrade-gate.v2._rule-lines" -}}
{{- $maxSteps := .policy.maxSteps | default 1 | toString | atoi -}}
{{- $major := include "upgrade-gate.v2._first-major-above" .floor | atoi -}}
{{- $range := dict -}}
{{- if not (has .step (list "major" "minor")) -}}
  {{- /* There are no lines. */ -}}
{{- else if .policy.lines -}}
  {{- $passed := list -}}
  {{- range include "upgrade-gate.v2._listed-lines" (list .step .policy.lines) | fromJsonArray -}}
    {{- if and (lt $.floor .start) (le .end $.targetCore) -}}{{- $passed = append $passed . -}}{{- end -}}
  {{- end -}}
  {{- if ge (len $passed) $maxSteps -}}
    {{- $range = dict "name" (first $passed).name "start" (first $passed).start "end" (index $passed (sub $maxSteps 1)).end -}}
  {{- end -}}
{{- else if eq .step "major" -}}
  {{- $range = dict "name" (toString $major) "start" (include "upgrade-gate.v2._version-of" (list $major 0 0))
    "end" (include "upgrade-gate.v2._version-of" (list (add $major $maxSteps) 0 0)) -}}
{{- else -}}
  {{- /* Nothing says how many minors a major has. So only those of the target's own major count, and the first of each before. */ -}}
  {{- $minor := 0 -}}
  {{- if eq (include "upgrade-gate.v2._major" .target) (include "upgrade-gate.v2._major" .floor) -}}
    {{- $major = include "upgrade-gate.v2._major" .floor | atoi -}}
    {{- $minor = include "upgrade-gate.v2._minor" .floor | atoi -}}
    {{- if ge .floor (include "upgrade-gate.v2._version-of" (list $major $minor 0)) -}}{{- $minor = add1 $minor -}}{{- end -}}
  {{- end -}}
  {{- $range = dict "name" (printf "%d.%d" $major $minor) "start" (include "upgrade-gate.v2._version-of" (list $major $minor 0))
    "end" (include "upgrade-gate.v2._version-of" (list $major (add $minor $maxSteps) 0)) -}}
{{- end -}}
{{- if $range -}}
  {{- include "upgrade-gate.v2._if-skipped" (list . (merge (dict "code" (print .step "-skipped") "summary" (printf "skips %s %s" .step $range.name)) $range)) -}}
{{- end -}}
{{- end -}}

{{/* Gives the number of the first major that starts above a key. That is its own for a prerelease such as 2.0.0-rc.1. */}}
{{- define "upgrade-gate.v2._first-major-above" -}}
{{- $major := include "upgrade-gate.v2._major" . | atoi -}}
{{- ternary $major (add1 $major) (lt . (include "upgrade-gate.v2._version-of" (list $major 0 0))) -}}
{{- end -}}

{{/* Gives the listed lines, lowest first, each with start, end and name, as JSON. Takes the step and the lines' names. */}}
{{- define "upgrade-gate.v2._listed-lines" -}}
{{- $byStart := dict -}}
{{- range toStrings (last . | default list) -}}
  {{- $start := include "upgrade-gate.v2._version-key" . -}}
  {{- $width := ternary "minor" "major" (and (eq (first $) "minor") (contains "." .)) -}}
  {{- $_ := set $byStart $start (dict "start" $start "end" (include "upgrade-gate.v2._version-next" (list $width $start)) "name" (trimPrefix "v" .)) -}}
{{- end -}}
{{- $lines := list -}}
{{- range $byStart -}}{{- $lines = append $lines . -}}{{- end -}}
{{- toJson $lines -}}
{{- end -}}

{{/* A move must not jump over a stop. */}}
{{- define "upgrade-gate.v2._rule-stops" -}}
{{- $move := . -}}
{{- range $stop := .policy.stops -}}
  {{- if include "upgrade-gate.v2._holds" (list $move $stop) -}}
    {{- $name := trimPrefix "v" $stop.version -}}
    {{- $finding := dict "code" "stop-skipped" "subject" $name "summary" (print "skips the required stop " $name) -}}
    {{- include "upgrade-gate.v2._if-skipped" (list $move (merge $finding (include "upgrade-gate.v2._range-of-stop" $stop | fromJson))) -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{/* Gives the start and the end of a stop, as JSON. Takes the stop. A prerelease means only itself. */}}
{{- define "upgrade-gate.v2._range-of-stop" -}}
{{- $start := include "upgrade-gate.v2._version-key" .version -}}
{{- $end := ternary (include "upgrade-gate.v2._version-successor" $start) (include "upgrade-gate.v2._version-next" (list "minor" $start)) (contains "-" $start) -}}
{{- with .through -}}{{- $end = include "upgrade-gate.v2._version-past" . -}}{{- end -}}
{{- dict "start" $start "end" $end | toJson -}}
{{- end -}}

{{/* A move must not leave a required range until a release of it has run. If nothing says what ran before, that was below it. */}}
{{- define "upgrade-gate.v2._rule-rollout" -}}
{{- /* With no receipt, the release that was applied may lie below the floor. */ -}}
{{- $applied := ternary (include "upgrade-gate.v2._version-core" .highest) .highest .ignoresSuffixes -}}
{{- $move := merge (dict "floor" (ternary $applied .floor (lt $applied .floor))) . -}}
{{- $ran := include "upgrade-gate.v2._version-key" (.memory.ran | default "0.0.0") -}}
{{- if .ignoresSuffixes -}}{{- $ran = include "upgrade-gate.v2._version-core" $ran -}}{{- end -}}
{{- $ranges := include "upgrade-gate.v2._rows-near-floor" $move | fromJsonArray -}}
{{- range .policy.stops -}}
  {{- if include "upgrade-gate.v2._holds" (list $move .) -}}{{- $ranges = append $ranges (include "upgrade-gate.v2._range-of-stop" . | fromJson) -}}{{- end -}}
{{- end -}}
{{- range $ranges -}}
  {{- $isLeft := and (include "upgrade-gate.v2._reaches" (list $move.target .end)) (not (include "upgrade-gate.v2._reaches" (list $move.highest .end))) -}}
  {{- if and $isLeft (lt $ran .start) (le .start $move.floor) -}}
    {{- $finding := dict "code" "rollout-unfinished" "summary" (printf "finds that %s has not rolled out" ($move.baseline.lowest | default $move.baseline.highest)) -}}
    {{- include "upgrade-gate.v2._finding" (set $finding "advice" (include "upgrade-gate.v2._how-to-roll-out" (list $move $finding .end))) -}}
    {{- break -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{/* Gives the rows of `maxSteps` lines that may hold the floor, each with start and end, as JSON. Takes the move. A cluster must run each row. */}}
{{- define "upgrade-gate.v2._rows-near-floor" -}}
{{- $maxSteps := .policy.maxSteps | default 1 | toString | atoi -}}
{{- $major := include "upgrade-gate.v2._major" .floor | atoi -}}
{{- $rows := list -}}
{{- if not (has .step (list "major" "minor")) -}}
  {{- /* There are no lines. */ -}}
{{- else if .policy.lines -}}
  {{- $lines := include "upgrade-gate.v2._listed-lines" (list .step .policy.lines) | fromJsonArray -}}
  {{- range $first := untilStep 0 (sub (len $lines) (sub $maxSteps 1) | int) 1 -}}
    {{- $rows = append $rows (dict "start" (index $lines $first).start "end" (index $lines (add $first $maxSteps -1)).end) -}}
  {{- end -}}
{{- else if eq .step "major" -}}
  {{- range $first := untilStep (max 1 (sub (add1 $major) $maxSteps) | int) (add1 $major | int) 1 -}}
    {{- $rows = append $rows (dict "start" (include "upgrade-gate.v2._version-of" (list $first 0 0)) "end" (include "upgrade-gate.v2._version-of" (list (add $first $maxSteps) 0 0))) -}}
  {{- end -}}
{{- else -}}
  {{- /* Of a major that the move leaves, only the first minors count. */ -}}
  {{- $minor := ternary (include "upgrade-gate.v2._minor" .floor | atoi) 0 (eq $major (include "upgrade-gate.v2._major" .target | atoi)) -}}
  {{- range $first := untilStep (max (ternary 1 0 (eq $major 0)) (sub (add1 $minor) $maxSteps) | int) (add1 $minor | int) 1 -}}
    {{- $rows = append $rows (dict "start" (include "upgrade-gate.v2._version-of" (list $major $first 0)) "end" (include "upgrade-gate.v2._version-of" (list $major (add $first $maxSteps) 0))) -}}
  {{- end -}}
{{- end -}}
{{- toJson $rows -}}
{{- end -}}

{{/* A new tag must not stand beside the digest that runs already. The digest decides, so the new version would never run. */}}
{{- define "upgrade-gate.v2._rule-digest" -}}
{{- $config := .config -}}
{{- $mayBeRunning := list .highest (include "upgrade-gate.v2._version-key" $config.cluster.marker.version) -}}
{{- range $config.cluster.rollouts -}}
  {{- if and (has $config.imageDigest .digests) (not (has $.target $mayBeRunning)) -}}
    {{- $advice := printf "%s %s/%s has that digest already, and the digest decides what runs. In your values, set the digest of %s, or remove the digest."
      .kind .namespace .name $.targetName -}}
    {{- include "upgrade-gate.v2._finding" (dict "code" "version-unknown" "comesFirst" true "hidesRoute" true "summary" "changes the tag and keeps the digest" "advice" $advice) -}}
    {{- break -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{/* A migration must be complete before the release that requires it. One with `when` is left to the gate. */}}
{{- define "upgrade-gate.v2._rule-migrations" -}}
{{- $move := . -}}
{{- $receipt := .config.cluster.receipt -}}
{{- $declared := $receipt.declared | default "{}" | fromJson -}}
{{- range $migration := .config.bundle.migrations -}}
  {{- $id := $migration.id -}}
  {{- $start := include "upgrade-gate.v2._version-key" $migration.introducedIn -}}
  {{- $end := include "upgrade-gate.v2._version-key" $migration.requiredBefore | default (include "upgrade-gate.v2._version-next" (list "major" $start)) -}}
  {{- $isLeft := and (include "upgrade-gate.v2._reaches" (list $move.target $end)) (not (include "upgrade-gate.v2._reaches" (list $move.floor $end))) -}}
  {{- if and (not $migration.when) $isLeft -}}
    {{- $report := include "upgrade-gate.v2._report" (list $receipt $id) | fromJson -}}
    {{- $hasReport := hasKey $receipt (print "migration." $id) -}}
    {{- if not (has $report.state (list "pending" "running" "failed")) -}}
      {{- /* It is complete, or its report makes no sense. */ -}}
    {{- else if and (lt $move.floor $start) (not (and $hasReport (include "upgrade-gate.v2._reaches" (list $move.floor $start)))) -}}
      {{- include "upgrade-gate.v2._if-skipped" (list $move (dict "code" "migration-skipped" "subject" $id
        "summary" (print "skips the migration " $id) "start" $start "end" $end)) -}}
    {{- else -}}
      {{- /* The installed release may lack it, if it is older than a backport. */ -}}
      {{- $isLacking := and $receipt.installed (dig $id "undone" (not (or $hasReport (hasKey $declared $id))) $declared) -}}
      {{- include "upgrade-gate.v2._finding" (dict "code" "migration-incomplete" "subject" $id
        "summary" (print "needs the migration " $id)
        "advice" (include "upgrade-gate.v2._how-to-finish" (dict "move" $move "id" $id "state" $report.state "job" $report.job
          "onlyBelow" (and $isLacking (include "upgrade-gate.v2._version-name" $end))))) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{/* A move may go back only as far as the target's policy and that of the installed release both allow. */}}
{{- define "upgrade-gate.v2._rule-downgrade" -}}
{{- $cluster := .config.cluster -}}
{{- $policies := list (include "upgrade-gate.v2._downgrade-word" .config.bundle | default "within-major") .baseline.downgrade -}}
{{- with $cluster.marker -}}{{- $policies = append $policies (.downgrade | default "within-major") -}}{{- end -}}
{{- /* Under a new alias, nothing knows whether a migration was irreversible. */ -}}
{{- if $cluster.traces.underOtherNames -}}{{- $policies = append $policies "never" -}}{{- end -}}

{{- $isTooFar := false -}}
{{- if lt .target .highest -}}
  {{- range compact $policies -}}{{- $isTooFar = or $isTooFar (include "upgrade-gate.v2._goes-too-far-back" (list $ .)) -}}{{- end -}}
{{- end -}}
{{- if $isTooFar -}}
  {{- $finding := dict "code" "downgrade" "comesFirst" true "summary" "goes back too far" -}}
  {{- $advice := printf "Choose %s or later. If you have restored the data as it was under %s, add %s to the upgrade."
    .baseline.highest .targetName (include "upgrade-gate.v2._waiver-flag" (list . (list $finding))) -}}
  {{- include "upgrade-gate.v2._finding" (set $finding "advice" $advice) -}}
{{- end -}}
{{- end -}}

{{/* With no gate behind it, the precheck refuses a release that lacks an irreversible migration which has changed the data. */}}
{{- define "upgrade-gate.v2._rule-irreversible" -}}
{{- $receipt := .config.cluster.receipt -}}
{{- range $id, $entry := $receipt.declared | default "{}" | fromJson -}}
  {{- if and (kindIs "map" $entry) $entry.irreversible -}}
    {{- $start := include "upgrade-gate.v2._version-key" $entry.introducedIn -}}
    {{- $end := include "upgrade-gate.v2._version-key" $entry.requiredBefore -}}
    {{- /* A chart with no hooks declares no migration, so only a release past its range has it. */ -}}
    {{- $hasIt := and (ge $.target $start) (or (not $end) (include "upgrade-gate.v2._reaches" (list $.target $end))) -}}
    {{- $isInNewForm := and $entry.newForm $.highest (include "upgrade-gate.v2._reaches" (list $.highest $start)) -}}
    {{- if and (not $hasIt) (or $isInNewForm (include "upgrade-gate.v2._has-started" (list $receipt $id))) -}}
      {{- include "upgrade-gate.v2._finding" (dict "code" "migration-irreversible" "subject" $id "comesFirst" true
        "summary" (print "goes back across the irreversible migration " $id) "advice" (include "upgrade-gate.v2._how-to-reverse" (list $.config $id))) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{/* Gives nothing unless a word of `downgrade` forbids a move that goes back. Takes the move and the word. */}}
{{- define "upgrade-gate.v2._goes-too-far-back" -}}
{{- $move := first . -}}
{{- $word := last . -}}
{{- $high := include "upgrade-gate.v2._version-core" $move.highest -}}
{{- $majors := sub (include "upgrade-gate.v2._major" $high) (include "upgrade-gate.v2._major" $move.target) -}}
{{- $minors := sub (include "upgrade-gate.v2._minor" $high) (include "upgrade-gate.v2._minor" $move.target) -}}
{{- $isTooFar := and $majors (hasSuffix "within-major" $word) -}}
{{- if eq $word "within-minor" -}}
  {{- $isTooFar = or $majors $minors -}}
{{- else if has $word (list "one-major" "one-minor" "one-minor-within-major" "one-step") -}}
  {{- $unit := ternary "major" "minor" (eq $word "one-major") -}}
  {{- $lines := include "upgrade-gate.v2._listed-lines" (list $unit (ternary $move.policy.lines list (eq $move.step $unit))) | fromJsonArray -}}
  {{- /* The bundle is the older release's, so its lines may end below what is installed. Then every number counts. */ -}}
  {{- if and $lines (le (first $lines).start $move.targetCore) (lt $high (last $lines).end) -}}
    {{- range $lines -}}{{- $isTooFar = or $isTooFar (and (lt $move.targetCore .start) (le .end $high)) -}}{{- end -}}
  {{- else -}}
    {{- $isTooFar = ternary (gt $majors 1) (or (ne $majors 0) (gt $minors 1)) (eq $unit "major") -}}
  {{- end -}}
{{- else if ne $word "within-major" -}}
  {{- /* That is "never", or a word that only a later release knows. */ -}}
  {{- $isTooFar = or (not $move.ignoresSuffixes) (lt $move.targetCore $high) -}}
{{- end -}}
{{- if $isTooFar -}}true{{- end -}}
{{- end -}}

{{/* Nobody may move to a release that a bundle has blocked: its own, or an earlier one here. */}}
{{- define "upgrade-gate.v2._rule-blocked" -}}
{{- range .blocked -}}
  {{- if include "upgrade-gate.v2._is-blocked-by" (list $.target .) -}}
    {{- include "upgrade-gate.v2._finding" (dict "code" "version-blocked" "comesFirst" true
      "summary" "installs a blocked release" "advice" (printf "Choose a later release than %s." (.through | default $.targetName))) -}}
  {{- end -}}
{{- end -}}
{{- end -}}
