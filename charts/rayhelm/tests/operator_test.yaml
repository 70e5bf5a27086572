suite: the operator
release: {name: demo, namespace: ml}
set: {operator.image: "registry.example/rayhelm:1"}
templates: [operator/deployment.yaml]
tests:
  - it: serves its own namespace by default
    asserts:
      - equal: {path: metadata.namespace, value: ml}
      - equal:
          path: spec.template.spec.containers[0].args
          value: [--namespace=ml, --release=demo, --log-format=text, --port=8080]
  - it: serves all namespaces when it is alone
    set: {operatorOnly: true, operatorNamespace: system}
    asserts:
      - equal: {path: metadata.namespace, value: system}
      - contains: {path: "spec.template.spec.containers[0].args", content: --all-namespaces}
  - it: stays in the release's namespace when it serves no other
    set: {operatorOnly: true, namespacedOperator: true, operatorNamespace: system}
    asserts:
      - equal: {path: metadata.namespace, value: ml}
      - contains: {path: "spec.template.spec.containers[0].args", content: --namespace=ml}
  - it: is absent with clusterOnly
    set: {clusterOnly: true}
    asserts:
      - hasDocuments: {count: 0}
  - it: runs the command of the user's image
    asserts:
      - isSubset:
          path: spec.template.spec.containers[0]
          content: {image: "registry.example/rayhelm:1", command: [rayhelm, operator]}
  - it: runs the carried code on a mirror of the stock image, whose Python group 100 can read
    set: {operator: {image: "", baseImage: "mirror.example/ray:1"}}
    asserts:
      - isSubset:
          path: spec.template.spec.containers[0]
          content:
            image: mirror.example/ray:1
            command: [python, -u, /opt/rayhelm/launch.py, rayhelm, operator]
      - equal: {path: spec.template.spec.securityContext.supplementalGroups, value: [100]}
  - it: can be scaled to zero
    set: {operator.replicas: 0}
    asserts:
      - equal: {path: spec.replicas, value: 0}
  - it: is restricted, and leaves the UID to the platform
    asserts:
      - equal:
          path: spec.template.spec.securityContext
          value: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      - equal:
          path: spec.template.spec.containers[0].securityContext
          value:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
  - it: takes placement, pull Secrets and environment, with numbers as text
    set:
      operator:
        replicas: "2"
        nodeSelector: {pool: 1000000}
        tolerations: [{operator: Exists}]
        priorityClassName: high
        imagePullSecrets: [one, {name: two}]
        env: [{name: LEVEL, value: 3}]
    asserts:
      - equal: {path: spec.replicas, value: 2}
      - isSubset:
          path: spec.template.spec
          content:
            nodeSelector: {pool: "1000000"}
            tolerations:
              - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 5}
              - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 5}
              - {operator: Exists}
            priorityClassName: high
            imagePullSecrets: [{name: one}, {name: two}]
      - contains: {path: "spec.template.spec.containers[0].env", content: {name: LEVEL, value: "3"}}
  - it: lets the Cluster Autoscaler have its node
    asserts:
      - equal: {path: spec.template.metadata.annotations, value: {cluster-autoscaler.kubernetes.io/safe-to-evict: "true"}}
  - it: takes the user's word on eviction and on a lost node
    set:
      operator:
        podAnnotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "false"}
        tolerations: [{key: node.kubernetes.io/unreachable, operator: Exists}]
    asserts:
      - equal: {path: spec.template.metadata.annotations, value: {cluster-autoscaler.kubernetes.io/safe-to-evict: "false"}}
      - lengthEqual: {path: spec.template.spec.tolerations, count: 2}
  - it: keeps its selector over the user's labels
    set:
      operator:
        podLabels: {team: ml, app.kubernetes.io/name: other}
    asserts:
      - isSubset:
          path: spec.template.metadata.labels
          content: {team: ml, app.kubernetes.io/name: rayhelm}
