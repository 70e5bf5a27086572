# Written by ci/generate from python/rayhelm/api/.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: rayruns.cluster.ray.io
spec:
  group: cluster.ray.io
  scope: Namespaced
  names:
    kind: RayRun
    listKind: RayRunList
    plural: rayruns
    singular: rayrun
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Cluster
      type: string
      jsonPath: .spec.cluster
    - name: State
      type: string
      jsonPath: .status.state
    - name: Reason
      type: string
      jsonPath: .status.reason
    - name: Place
      type: integer
      jsonPath: .status.place
    - name: Exit
      type: integer
      jsonPath: .status.exitCode
    - name: Tries
      type: integer
      jsonPath: .status.tries
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Cost
      type: number
      jsonPath: .status.cost
      priority: 1
    - name: Command
      type: string
      jsonPath: .spec.entrypoint
      priority: 1
    - name: Message
      type: string
      jsonPath: .status.message
      priority: 1
    schema:
      openAPIV3Schema:
        description: 'One run of one entrypoint on a Ray cluster: its place in the queue, and its record.'
        type: object
        properties:
          spec:
            description: What to run, and where.
            type: object
            required:
            - entrypoint
            - cluster
            properties:
              entrypoint:
                description: The shell command that Ray runs, such as `python train.py --epochs 3`.
                x-kubernetes-preserve-unknown-fields: true
              runtimeEnv:
                description: Ray's runtime environment (`pip`, `env_vars`, `working_dir` and so on), as
                  a map or as YAML text.
                x-kubernetes-preserve-unknown-fields: true
              entrypointResources:
                description: 'What the entrypoint itself reserves: `CPU`, `GPU`, `memory` as a quantity,
                  or a custom Ray resource. With none it runs on the head.'
                type: object
                additionalProperties:
                  x-kubernetes-preserve-unknown-fields: true
              metadata:
                description: Text that Ray keeps with the job and shows in its dashboard.
                type: object
                additionalProperties:
                  x-kubernetes-preserve-unknown-fields: true
              retries:
                description: How many more attempts follow a failure or a lost head.
                x-kubernetes-int-or-string: true
              timeoutMinutes:
                description: Stop a run after this long, counting its waits and all its attempts. No limit
                  by default.
                x-kubernetes-preserve-unknown-fields: true
              priority:
                description: A run with a higher one leaves the queue first. It stops no other run.
                x-kubernetes-int-or-string: true
              cluster:
                description: The RayCluster or RayService of this namespace that runs it.
                type: string
                x-kubernetes-validations:
                - rule: self == oldSelf
                  message: A run cannot move. Create another.
              suspend:
                description: Stop it and keep it out of the queue. Once resumed it begins again, which
                  costs no retry.
                type: boolean
          status:
            type: object
            properties:
              observedGeneration:
                type: integer
              state:
                type: string
              reason:
                description: One word for `message`.
                type: string
              message:
                description: What the run waits for, or why it ended.
                type: string
              place:
                description: In its cluster's queue, from 1. Far back it is brought up to date less often.
                type: integer
              serial:
                description: Rises with the order in which runs were created.
                type: integer
              by:
                description: Who asked for it. It is a note, not proof.
                type: string
              queued:
                description: When it was created, or last resumed.
                type: string
              started:
                description: When its entrypoint first began.
                type: string
              ended:
                type: string
              exitCode:
                description: The entrypoint's own, 124 after a timeout, 130 after a stop, and otherwise
                  1.
                type: integer
              tries:
                description: Its attempts, but for those that a suspension ended.
                type: integer
              attempts:
                description: The last twenty, oldest first.
                type: array
                items:
                  type: object
                  properties:
                    id:
                      description: Ray's id. A later head may give the same to another job.
                      type: string
                    cluster:
                      description: The RayCluster, which for a RayService is one of its own.
                      type: string
                    head:
                      description: The pod that was sent it.
                      type: string
                    session:
                      description: Of that head. The attempt's tasks can run only on pods of the same.
                      type: string
                    sent:
                      type: string
                    accepted:
                      description: Ray has shown it.
                      type: boolean
                    started:
                      type: string
                    ended:
                      type: string
                    pod:
                      description: Where the entrypoint runs.
                      type: string
                    exitCode:
                      description: Only where the entrypoint ended by itself.
                      type: integer
                    reason:
                      description: Why it ended, or is being stopped.
                      type: string
                    message:
                      type: string
              earlierAttempts:
                description: How many more came before those.
                type: integer
              cost:
                description: Its share of the workers that it used.
                type: number
              costByDay:
                description: By the date in UTC.
                type: object
                additionalProperties:
                  type: number
              log:
                description: The last 32 KiB that its latest attempt printed, without the values of Secrets.
                type: string
              storage:
                description: Where the whole log of its latest attempt is.
                type: object
                properties:
                  root:
                    description: The URL, or where the claim is mounted.
                    type: string
                  pod:
                    description: The head's image, identity and references to credentials.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
              conditions:
                description: '`Reconciling` until it ends, unless it is suspended. Then `Finished`, with
                  either `Complete` or both `Failed` and `Stalled`.'
                type: array
                items:
                  type: object
                  properties:
                    type:
                      description: '`Ready`: Ray can be reached, or is suspended as asked. `Reconciling`:
                        the head is on its way. `Stalled`: it will not come without a change. `UpToDate`:
                        no pod is outdated. `MinWorkersReady`: each type has its minimum; the reason `WorkersFailing`
                        says that waiting will not mend it. `Authenticated`: only there, and false, where
                        Ray ignores the token.'
                      type: string
                    status:
                      type: string
                    reason:
                      type: string
                    message:
                      type: string
                    lastTransitionTime:
                      type: string
            default:
              observedGeneration: -1
            description: What the operator last saw.
        required:
        - spec
