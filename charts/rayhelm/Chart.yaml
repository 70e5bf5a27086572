apiVersion: v2
name: rayhelm
description: Autoscaling Ray on Kubernetes from one Helm values file
type: application
version: 0.2.0
appVersion: 0.2.0
# For the label batch.kubernetes.io/controller-uid, unhealthyPodEvictionPolicy and scheduling gates.
# Without the -0, a vendor's version such as v1.30.2-eks-1234 would be refused as a pre-release.
kubeVersion: ">=1.27.0-0"
keywords: [ray, autoscaling, operator, machine-learning]
dependencies:
  - {name: rayhelm-code, version: 0.0.0} # in charts/, so there is nothing to fetch
