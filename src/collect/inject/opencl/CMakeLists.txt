sonde_guest_library(sonde-opencl attach.c calls.c drivers.c enqueue.c events.c layer.c memory.c
  pending.c queues.c tracks.c transfers.c)
target_sources(sonde-guest PRIVATE unreachable.c)
