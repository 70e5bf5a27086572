kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
# The same admission and pod limit as ci/sandbox.
kubeadmConfigPatches:
  - |
    kind: ClusterConfiguration
    apiServer:
      extraArgs:
        enable-admission-plugins: NodeRestriction,OwnerReferencesPermissionEnforcement
  - |
    kind: KubeletConfiguration
    maxPods: 250
