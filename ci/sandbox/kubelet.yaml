apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication:
  anonymous: {enabled: false}
  x509: {clientCAFile: /run/cluster/state/pki/ca.crt}
authorization: {mode: AlwaysAllow}
cgroupDriver: cgroupfs
clusterDNS: [10.200.0.1]
clusterDomain: cluster.local
resolvConf: ""
failSwapOn: false
maxPods: 250
# The machine's disk is not ours to manage, and a removed image could not be pulled again.
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 100Mi}
# These two let the kubelet run without CAP_SYS_RESOURCE.
oomScoreAdj: 0
featureGates: {KubeletInUserNamespace: true}
