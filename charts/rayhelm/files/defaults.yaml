# Written by ci/generate from python/rayhelm/api/.
---
image: rayproject/ray:2.61.0-py311
headPodType: rayHeadType
