suite: helm test
release: {name: demo, namespace: ml}
set: {operator.image: "registry.example/rayhelm:1"}
templates: [test/pod.yaml]
tests:
  - it: follows a moved client port and the user's own token
    set:
      headServicePorts: [{name: client, port: 50051}]
      auth: {existingSecret: mine, existingSecretKey: ray}
    asserts:
      - contains:
          path: spec.containers[0].env
          content: {name: RAYHELM_ADDRESS, value: "ray://demo-ray-head:50051"}
      - equal:
          path: spec.volumes[0].projected.sources[0].secret
          value: {name: mine, optional: true, items: [{key: ray, path: token}]}
  - it: has the clients' certificate with tls
    set: {tls: {days: 30}, auth.enabled: false}
    asserts:
      - contains: {path: "spec.containers[0].env", content: {name: RAY_USE_TLS, value: "1"}}
      - equal:
          path: spec.volumes[0].projected.sources
          value: [{secret: {name: demo-ray-tls, optional: true}}]
  - it: sends no token to a cluster that would refuse one
    set: {auth.enabled: false}
    asserts:
      - contains: {path: "spec.containers[0].env", content: {name: RAY_AUTH_MODE, value: disabled}}
      - notExists: {path: spec.volumes}
  - it: skips a suspended cluster
    set: {clusters: {asleep: {suspend: true}, awake: {}}}
    asserts:
      - hasDocuments: {count: 1}
      - equal: {path: metadata.name, value: awake-ray-test}
