suite: jobs
release: {name: demo, namespace: ml}
set:
  operator.image: "registry.example/rayhelm:1"
  jobs.train.entrypoint: python train.py
templates: [jobs/jobs.yaml]
tests:
  # Another digest would run every finished job again at its next upgrade.
  - it: keep a one-off's name through all that is not its definition
    set:
      image: other/ray:2
      clusters: {demo: {}, more: {}}
      jobs.train: {cluster: demo, suspend: true, reattachSeconds: 5, priority: 7}
    asserts:
      - equal: {path: metadata.name, value: demo-ray-job-train-dd5396d1}
  - it: rename a one-off whose definition changes
    set: {jobs.train.metadata: {again: 2}}
    asserts:
      - matchRegex: {path: metadata.name, pattern: "^demo-ray-job-train-[0-9a-f]{8}$"}
      - notEqual: {path: metadata.name, value: demo-ray-job-train-dd5396d1}
  - it: give the pod the token and no Kubernetes credentials
    set: {auth: {existingSecret: mine, existingSecretKey: key}}
    documentSelector: {path: kind, value: Job}
    asserts:
      - equal: {path: spec.template.spec.automountServiceAccountToken, value: false}
      - contains:
          path: spec.template.spec.volumes
          content: {name: token, secret: {secretName: mine, items: [{key: key, path: token}]}}
  - it: mount no token where there is none
    set: {auth.enabled: false}
    documentSelector: {path: kind, value: Job}
    asserts:
      - notExists: {path: 'spec.template.spec.volumes[?(@.name=="token")]'}
  - it: follow a moved dashboard port
    set: {headServicePorts: [{name: dashboard, port: 80}]}
    documentSelector: {path: kind, value: ConfigMap}
    asserts:
      - equal: {path: data.address, value: "http://demo-ray-head:80"}
  - it: make a CronJob of a schedule, and keep a zero
    set:
      jobs.train: {schedule: "0 2 * * *", timeZone: Europe/Berlin, keepRuns: 0, timeoutMinutes: 0.5}
    documentSelector: {path: kind, value: CronJob}
    asserts:
      - equal: {path: metadata.name, value: demo-ray-job-train}
      - isSubset:
          path: spec
          content:
            schedule: "0 2 * * *"
            timeZone: Europe/Berlin
            concurrencyPolicy: Forbid
            successfulJobsHistoryLimit: 0
            failedJobsHistoryLimit: 0
      # Only the operator may end a run.
      - notExists: {path: spec.jobTemplate.spec.activeDeadlineSeconds}
  - it: leave a one-off's Job to the operator under Flux
    capabilities: {apiVersions: [helm.toolkit.fluxcd.io/v2]}
    set: {jobs.train.suspend: true}
    documentIndex: 1
    asserts:
      - isKind: {of: CronJob}
      - equal: {path: 'metadata.annotations["cluster.ray.io/makes-job"]', value: demo-ray-job-train-dd5396d1}
      - equal: {path: spec.suspend, value: true}
      - equal: {path: spec.jobTemplate.spec.suspend, value: true}
  - it: never fire the template of a one-off that is to run
    set: {jobs.train.wait: false}
    documentIndex: 1
    asserts:
      - equal: {path: spec.suspend, value: true}
      - notExists: {path: spec.jobTemplate.spec.suspend}
  - it: keep the same Job in a release of Flux when asked to
    capabilities: {apiVersions: [helm.toolkit.fluxcd.io/v2]}
    set: {jobs.train.wait: true}
    documentIndex: 1
    asserts:
      - isKind: {of: Job}
      - equal: {path: metadata.name, value: demo-ray-job-train-dd5396d1}
  - it: shorten a name to what a CronJob and its pod's host may have
    release: {name: a.release-whose-name-is-longer-than-most-would-be}
    set: {clusters: {demo: {}}, jobs.train.schedule: "@daily"}
    asserts:
      - matchRegex: {path: metadata.name, pattern: "^a-release-whose-ray-job-train-[0-9a-f]{8}$"}
  - it: render nothing for a null
    set: {jobs: {train: null}}
    asserts:
      - hasDocuments: {count: 0}
  - it: ask which of several clusters
    set: {clusters: {a: {}, b: {}}}
    asserts:
      - failedTemplate: {errorMessage: "jobs.train.cluster must name a cluster of this release: a, b."}
