"""Kubernetes' nodes: those that are lost, drained, or wanted back by a node autoscaler.

They are called machines here, since a node is one of Ray's. The operator may not read them.
"""
