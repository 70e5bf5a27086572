# Teaches Argo CD when a RayCluster, a RayService or a RayRun is healthy:
#   kubectl -n argocd patch configmap argocd-cm --patch-file deploy/argocd/health.yaml
data:
  resource.customizations.health.cluster.ray.io_RayCluster: |
    local status = obj.status or {}
    if status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "Waiting for the operator to see this spec."}
    end

    local holds, reasons, messages = {}, {}, {}
    for _, condition in ipairs(status.conditions or {}) do
      holds[condition.type] = condition.status == "True"
      reasons[condition.type] = condition.reason
      messages[condition.type] = condition.message
    end

    -- An invalid edit stalls a cluster whose pods still run.
    if holds.Stalled then
      return {status = "Degraded", message = messages.Stalled or ""}
    elseif status.phase == "Suspended" then
      return {status = "Suspended", message = messages.Ready or ""}
    elseif reasons.MinWorkersReady == "WorkersFailing" then
      return {status = "Degraded", message = messages.MinWorkersReady or ""}
    elseif holds.Ready then
      -- Outdated pods may wait days for their work, and must not hold up a sync.
      return {status = "Healthy", message = messages.Ready or ""}
    end
    return {status = "Progressing", message = messages.Ready or ""}
  resource.customizations.health.cluster.ray.io_RayService: |
    local status = obj.status or {}
    if status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "Waiting for the operator to see this spec."}
    end

    local holds, messages = {}, {}
    for _, condition in ipairs(status.conditions or {}) do
      holds[condition.type] = condition.status == "True"
      messages[condition.type] = condition.message
    end

    -- Ready comes last: it holds while the old version serves, in a rollout and after a failed one.
    if holds.Stalled then
      return {status = "Degraded", message = messages.Stalled or ""}
    elseif status.phase == "Suspended" then
      return {status = "Suspended", message = messages.Ready or ""}
    elseif holds.Reconciling then
      return {status = "Progressing", message = messages.Reconciling or ""}
    end
    for _, each in ipairs((status.serve or {}).applications or {}) do
      if each.status == "UNHEALTHY" or each.status == "DEPLOY_FAILED" then
        return {status = "Degraded", message = each.name .. ": " .. (each.message or each.status)}
      end
    end
    if holds.Ready and ((status.serve or {}).rollout or {}).isHeld then
      -- A canary may wait days for its promotion, and must not hold up a sync.
      return {status = "Healthy", message = messages.UpToDate or ""}
    elseif holds.Ready then
      return {status = "Healthy", message = messages.Ready or ""}
    elseif status.phase == "Error" then
      return {status = "Degraded", message = messages.Ready or ""}
    end
    return {status = "Progressing", message = messages.Ready or ""}
  resource.customizations.health.cluster.ray.io_RayRun: |
    local status = obj.status or {}
    local ends = {Succeeded = "Healthy", Failed = "Degraded", Stopped = "Degraded", TimedOut = "Degraded"}
    -- A run that has ended stays so, whatever becomes of its spec.
    if ends[status.state or ""] then
      return {status = ends[status.state], message = status.message or ""}
    elseif status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "Waiting for the operator to see this spec."}
    elseif status.state == "Suspended" then
      return {status = "Suspended", message = status.message or ""}
    end
    return {status = "Progressing", message = status.message or ""}
