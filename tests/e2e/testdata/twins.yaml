# Stories that run in the simulation and in the lab, and must get the same verdict in both.
#
# Each begins with the component `workers`, on nodes of image 1, at a pace of one and with no rollback. Its one workload is `web`.
# A step makes its edits, and runs `pulumi up` unless it says `destroy`. It `ends` with the exit status, and the report of each
# component that has one. The verdict gives each group as component:image:size.

- name: a roll
  web: {replicas: 3, minAvailable: 2}
  steps:
    - {image: 2, ends: "succeeds; workers done"}
  verdict: {fewest: 2, ready: 3, moves: 3, groups: ["workers:2:3"]}

- name: a roll of a self-managed group
  selfManaged: true
  web: {replicas: 3, statefulSet: true}
  steps:
    - {image: 2, ends: "succeeds; workers done"}
  verdict: {fewest: 2, ready: 3, moves: 3, groups: ["workers:2:3"]}

- name: a surge
  web: {replicas: 1, minAvailable: 1, surges: true}
  steps:
    - {image: 2, ends: "succeeds; workers done"}
  verdict: {fewest: 1, ready: 1, moves: 1, groups: ["workers:2:3"]}

- name: a pause
  web: {replicas: 3}
  steps:
    - {image: 2, drain: {pauseAfter: 2}, ends: "fails; workers paused"}
  verdict: {fewest: 2, ready: 3, moves: 2, groups: ["workers:1:3", "workers:2:3"]}

- name: waves
  web: {replicas: 3, minAvailable: 2}
  steps:
    - {image: 2, drain: {maxExtraNodes: 1}, ends: "succeeds; workers done"}
  verdict: {fewest: 2, ready: 3, moves: 3, groups: ["workers:2:3"]}

- name: no spare node
  selfManaged: true
  web: {replicas: 3, minAvailable: 2}
  steps:
    - {image: 2, drain: {maxExtraNodes: 0, pauseAfter: 2}, ends: "fails; workers paused"}
  verdict: {fewest: 2, ready: 3, moves: 2, groups: ["workers:1:1", "workers:2:2"]}

- name: a shrink
  web: {replicas: 3, minAvailable: 2, sharesNodes: true}
  steps:
    - {size: 1, ends: "succeeds; workers done"}
  verdict: {fewest: 2, ready: 3, groups: ["workers:1:1"]}

- name: a removal
  other: true
  web: {replicas: 6, minAvailable: 5, sharesNodes: true}
  steps:
    - {remove: true, ends: "succeeds; workers done"}
  verdict: {fewest: 5, ready: 6, groups: ["other:1:3"]}

- name: a destroy
  web: {replicas: 3, minAvailable: 3}
  steps:
    - {destroy: true, ends: "succeeds; workers done"}
  verdict: {fewest: 0, ready: 0, podsEnded: true}

- name: a revert
  web: {replicas: 3, minAvailable: 2}
  steps:
    - {image: 2, drain: {pauseAfter: 1}, ends: "fails; workers paused"}
    - {image: 1, ends: "succeeds; workers done"}
  verdict: {fewest: 2, ready: 3, moves: 5, groups: ["workers:1:3"]}

- name: an abort
  selfManaged: true
  web: {replicas: 3, minAvailable: 2}
  steps:
    - {image: 2, drain: {pauseAfter: 1}, ends: "fails; workers paused"}
    - {drain: {abort: true}, ends: "fails; workers rolled-back"}
  verdict: {fewest: 2, ready: 3, moves: 2, groups: ["workers:1:3", "workers:2:3"]}

- name: a chain
  other: true
  chained: true
  web: {replicas: 6, sharesNodes: true}
  steps:
    - {image: 2, drain: {pauseAfter: 1}, ends: "fails; workers paused; other waiting"}
    - {drain: {pauseAfter: null}, ends: "succeeds; workers done; other done"}
  verdict: {fewest: 5, ready: 6, groups: ["other:2:3", "workers:2:3"]}

- name: a budget that allows nothing
  web: {replicas: 3, minAvailable: 3}
  steps:
    - {image: 2, stalls: true, ends: "fails; workers stopped by disruption-budget"}
  verdict: {fewest: 3, ready: 3, moves: 0, groups: ["workers:1:3", "workers:2:3"]}

- name: a bad image
  web: {replicas: 3, breaksOnImage2: true}
  steps:
    - {image: 2, stalls: true, ends: "fails; workers stopped by replacement-not-ready"}
  verdict: {fewest: 2, ready: 2, moves: 1, groups: ["workers:1:3", "workers:2:3"]}

- name: a bad image is rolled back
  web: {replicas: 3, minAvailable: 2, breaksOnImage2: true}
  steps:
    - {image: 2, drain: {rollback: true}, stalls: true, ends: "fails; workers rolled-back by replacement-not-ready"}
  verdict: {fewest: 2, ready: 3, moves: 2, groups: ["workers:1:3", "workers:2:3"]}

- name: nodes that never join, and a second attempt
  web: {replicas: 3}
  steps:
    - {image: 2, neverJoin: true, ends: "fails; workers stopped by error"}
    - {ends: "succeeds; workers done"}
  verdict: {fewest: 2, ready: 3, moves: 3, groups: ["workers:2:3"]}

- name: self-managed nodes that never join
  selfManaged: true
  web: {replicas: 3}
  steps:
    - {image: 2, neverJoin: true, stalls: true, ends: "fails; workers stopped by unhealthy-group"}
  verdict: {fewest: 3, ready: 3, moves: 0, groups: ["workers:1:3", "workers:2:3"]}

- name: a skip
  web: {replicas: 3, minAvailable: 3}
  steps:
    - {image: 2, drain: {skip: true}, ends: "succeeds; workers done"}
  verdict: {ready: 3, groups: ["workers:2:3"], podsEnded: true}

- name: Ctrl-C in the first move
  web: {replicas: 3}
  steps:
    - {image: 2, cutBy: ctrl-c, ends: "fails; workers stopped"}
    - {ends: "succeeds; workers done"}
  verdict: {fewest: 2, ready: 3, moves: 3, groups: ["workers:2:3"]}

- name: kill -9 in the first move of waves
  selfManaged: true
  web: {replicas: 3}
  steps:
    - {image: 2, drain: {maxExtraNodes: 1}, cutBy: kill, ends: "fails; workers rolling"}
    - {ends: "succeeds; workers done"}
  verdict: {fewest: 2, ready: 3, moves: 3, groups: ["workers:2:3"]}
