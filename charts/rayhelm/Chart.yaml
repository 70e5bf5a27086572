apiVersion: v2
name: rayhelm
description: Autoscaling Ray on Kubernetes from one Helm values file
type: application
version: 0.2.0
appVersion: 0.2.0
keywords: [ray, autoscaling, operator, machine-learning]
dependencies:
  - {name: rayhelm-code, version: 0.0.0} # in charts/, so there is nothing to fetch
