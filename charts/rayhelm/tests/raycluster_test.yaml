suite: the RayCluster
release: {name: demo, namespace: ml}
set: {operator.image: "registry.example/rayhelm:1"}
templates: [cluster/raycluster.yaml]
tests:
  - it: is named after the release, and gets no defaults
    asserts:
      - equal: {path: metadata.name, value: demo}
      - equal: {path: 'metadata.labels["cluster.ray.io/release"]', value: demo}
      - equal: {path: spec, value: {podTypes: []}}
  - it: lists its types by name, keeps zeros and leaves out nulls
    set:
      podTypes:
        small: {CPU: 0.5, maxWorkers: 0, memory: null}
        big: {maxWorkers: 1000000, rayResources: {CPU: 0}}
        gone: null
    asserts:
      - equal:
          path: spec.podTypes
          value:
            - {name: big, maxWorkers: 1000000, rayResources: {CPU: 0}}
            - {name: small, CPU: 0.5, maxWorkers: 0}
  - it: gets only declared keys, but all of a podConfig
    set:
      forked: true
      ingress: {enabled: true}
      auth: {enabled: false, forked: true}
      podTypes:
        worker: {forked: true, podConfig: {spec: {anything: [1]}}}
    asserts:
      - equal:
          path: spec
          value:
            auth: {enabled: false}
            podTypes: [{name: worker, podConfig: {spec: {anything: [1]}}}]
  - it: is made for each entry of clusters, merged over the top level
    set:
      maxWorkers: 9
      restricted: true
      podTypes:
        worker: {CPU: 2, tolerations: [{operator: Exists}]}
      clusters:
        a:
          maxWorkers: 0
          restricted: false
          podTypes: {worker: {tolerations: []}}
        b: {}
    asserts:
      - hasDocuments: {count: 2}
      - documentSelector: {path: metadata.name, value: a}
        equal:
          path: spec
          value:
            maxWorkers: 0
            restricted: false
            podTypes: [{name: worker, CPU: 2, tolerations: []}]
      - documentSelector: {path: metadata.name, value: b}
        equal:
          path: spec
          value:
            maxWorkers: 9
            restricted: true
            podTypes: [{name: worker, CPU: 2, tolerations: [{operator: Exists}]}]
  - it: is absent with operatorOnly
    set: {operatorOnly: true, clusters: {a: {}}}
    asserts:
      - hasDocuments: {count: 0}
