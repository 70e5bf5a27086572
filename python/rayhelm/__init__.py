"""Autoscaling Ray on Kubernetes from one Helm values file."""
