# The settings of a private Flink. cluster.c adds the ports and the folders.

# Nothing listens beyond this machine.
rest.address: 127.0.0.1
rest.bind-address: 127.0.0.1
jobmanager.rpc.address: 127.0.0.1
jobmanager.bind-host: 127.0.0.1
taskmanager.host: 127.0.0.1
taskmanager.bind-host: 127.0.0.1

# The policy decides when to rescale, so the scheduler is not to wait as well.
jobmanager.scheduler: adaptive
jobmanager.adaptive-scheduler.executing.cooldown-after-rescaling: 0 s
jobmanager.adaptive-scheduler.executing.resource-stabilization-timeout: 2 s
jobmanager.adaptive-scheduler.submission.resource-stabilization-timeout: 2 s
jobmanager.adaptive-scheduler.submission.resource-wait-timeout: 365 d
slot.idle.timeout: 5 s

metrics.fetcher.update-interval: 300 ms
web.refresh-interval: 100 ms

# A TaskManager is lost when two heartbeats cannot be delivered, not when the machine is slow.
heartbeat.timeout: 60 s
heartbeat.rpc-failure-threshold: 2
pekko.ask.timeout: 60 s
cluster.registration.error-delay: 500 ms
cluster.registration.refused-registration-delay: 500 ms
cluster.registration.max-timeout: 2 s

# Small buffers keep what is in flight near a scenario's queue of 1,000 tuples.
taskmanager.memory.segment-size: 4 kb
taskmanager.memory.network.min: 64 mb
taskmanager.memory.network.max: 64 mb
taskmanager.memory.managed.size: 16 mb
taskmanager.memory.task.heap.size: 896 mb
taskmanager.memory.task.off-heap.size: 0 b
taskmanager.memory.framework.heap.size: 128 mb
taskmanager.memory.framework.off-heap.size: 128 mb
taskmanager.memory.jvm-metaspace.size: 256 mb
taskmanager.memory.jvm-overhead.min: 192 mb
taskmanager.memory.jvm-overhead.max: 192 mb
taskmanager.cpu.cores: 1
