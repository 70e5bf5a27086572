# What the code of the released version gave. These values never change.
clusters:
  later-keys.values.yaml:
    demo:
      head: 1ff674989314c048
      workers:
        host: eaefeccc74509c9e
        labelled: 8fe4fb3a9f7de4c9
        neuron: 07c3957546b28301
        tpu: 7f3ef63ec2270cd1
        vgpu: 65be2b70f6bcfa5f
  800-workers.yaml:
    demo:
      head: e435939c2afb7f1c
      workers: {worker: 35789972923a0c29}
  gpu-eks.yaml:
    demo:
      head: 737a42b2e7e9365a
      workers: {a10g: a250368c993dbf8b, cpu: 515d4d4cae8ed950}
  gpu-gke.yaml:
    demo:
      head: 737a42b2e7e9365a
      workers: {cpu: 515d4d4cae8ed950, l4: 7bc02cb65d388341}
  mixed-types.yaml:
    demo:
      head: 737a42b2e7e9365a
      workers: {compute: 2c0e2711eb8bfb33, highmem: b53fee8c045292da, standard: b4f51147dd08ad56}
  notebook.yaml:
    demo:
      head: 17db526409df4b25
      workers: {worker: 2778df33b6996f43}
  openshift.yaml:
    demo:
      head: 0adcb9ba815dff4a
      workers: {worker: 2eb5a47e5ba70af4}
  redis.yaml:
    demo:
      head: 5dd5d0d2091e6eb5
      workers: {worker: 5f0fb64a5b8b5c06}
      session: uid-e96972acccba0ce8
  scale-from-zero.yaml:
    demo:
      head: 737a42b2e7e9365a
      workers: {rayWorkerType: fb90a8be3d0b14d5}
  several-clusters.yaml:
    batch:
      head: 887f7c3c830c773b
      workers: {worker: 61e7224e9efcb7dc}
    research:
      head: 0701520fb44c278d
      workers: {worker: 4770cb5298ce274a}
    serving:
      head: 9779f341e520b997
      workers: {worker: 8c4d7d8371aaea3e}
  smallest.yaml:
    demo:
      head: 737a42b2e7e9365a
      workers: {rayWorkerType: fb90a8be3d0b14d5}
  spot-with-fallback.yaml:
    demo:
      head: 73e378e26d4147af
      workers: {onDemand: 1041e934f2733fc7, spot: cde4181fdc633a1c}
  all-pod-keys.values.yaml:
    open:
      head: fa593d11db348e9b
      workers: {forked: c90a5ab7178199b0, placed: ac18fda3502c8dcf, sized: 8904b022d0531ba7}
      session: uid-9ea5c1fea46da590
    own:
      head: 845d7d67537e31e9
      workers: {forked: 9fcecf77ef6b2247, placed: 0741591b388c2690, sized: a286cac83cbfefb2}
      session: uid-27141440f7bf2ccb
    plain:
      head: 06b66dc31cd79c90
      workers: {forked: b09cf835e39fc932, placed: d48123179a2d2ff3, sized: 95904d56fd5c0fed}
