# A patch for Argo CD's settings. It applies to every Application that has a parent.
#   kubectl -n argocd patch configmap argocd-cm --type merge --patch-file argocd-cm.yaml
data:
  resource.customizations.health.argoproj.io_Application: |
    local status = obj.status or {}
    local sync = status.sync or {}
    local operation = status.operationState or {}

    local function verdict(health, message)
      return {status = health, message = message}
    end

    -- Argo CD drops empty fields when it copies a source into the status. In Helm values they have a meaning.
    local function same(a, b, exact)
      if type(a) ~= "table" and type(b) ~= "table" then
        return a == b or (not exact and (a or "") == (b or ""))
      end
      if not exact then
        a, b = a or {}, b or {}
      end
      if type(a) ~= type(b) then
        return false
      end
      for _, side in ipairs({a, b}) do
        for key in pairs(side) do
          if not same(a[key], b[key], exact or key == "valuesObject") then
            return false
          end
        end
      end
      return true
    end

    local function is_for_this_spec(record)
      local field = next(obj.spec.sources or {}) and "sources" or "source"
      return record ~= nil and same(record[field], obj.spec[field], false)
    end

    local function ran_a_hook_job()
      for _, resource in ipairs((operation.syncResult or {}).resources or {}) do
        if resource.kind == "Job" and resource.hookType ~= nil then
          return true
        end
      end
      return false
    end

    -- Right after the parent has changed a child, the child's status is still that of its old spec.
    if not is_for_this_spec(sync.comparedTo) then
      return verdict("Progressing", "The status is that of an older spec.")
    end
    if obj.operation ~= nil or operation.phase == "Running" or operation.phase == "Terminating" then
      return verdict("Progressing", "A sync is running.")
    end

    -- Degraded ends the parent's sync. The failure of an older spec must not, or no commit could fix it.
    local failed = operation.phase == "Failed" or operation.phase == "Error"
    if failed and (operation.syncResult == nil or is_for_this_spec(operation.syncResult)) then
      return verdict("Degraded", operation.message or "The last sync failed.")
    end
    -- Argo CD cannot render this spec, so it will never sync it. Waiting for that would hold back the fix.
    for _, condition in ipairs(status.conditions or {}) do
      if condition.type == "ComparisonError" and sync.status == "Unknown" then
        return verdict("Degraded", condition.message or "It cannot be compared.")
      end
    end
    if sync.status ~= "Synced" then
      return verdict("Progressing", "It is not synced.")
    end

    -- A selective sync makes the gate Synced without running it.
    if (obj.metadata.annotations or {})["upgrade-gate/needs-hooks"] == "true" then
      local history = status.history or {}
      local passed = operation.phase == "Succeeded" and ran_a_hook_job()
      local reverted = failed and is_for_this_spec(history[#history])
      if not (passed or reverted) then
        return verdict("Degraded", "Its hooks have not run. Sync the whole Application.")
      end
    end

    local health = status.health or {}
    return verdict(health.status or "Progressing", health.message or "")
