"""The real Flux and Argo CD, as plain processes inside the local cluster's network."""
