# One operator for all namespaces, and no cluster. Teams then install several-clusters.yaml.
# `rayhelm validate` warns of a cluster-wide operator, which is meant here: it may create pods and
# read Secrets in every namespace.
operatorOnly: true
operator:
  replicas: 2
  logFormat: json
