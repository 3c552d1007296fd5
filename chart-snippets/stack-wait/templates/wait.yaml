{{ include "upgrade-gate.v1._stack" (dict "context" . "template" "upgrade-gate.v1.wait") }}
