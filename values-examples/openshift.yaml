# For a project's admin on OpenShift: install with --skip-crds, once an administrator has applied
# deploy/admin.yaml. See docs/openshift.md.
image: rayproject/ray:2.61.0-py311
restricted: true
podTypes:
  worker: {CPU: 2, memory: 4Gi, maxWorkers: 5}
# The dashboard and job submission, behind the cluster's token. OpenShift picks the host.
route:
  enabled: true
networkPolicy:
  enabled: true
  clients:
    - podSelector: {}
    - namespaceSelector:
        matchLabels: {policy-group.network.openshift.io/ingress: ""}
