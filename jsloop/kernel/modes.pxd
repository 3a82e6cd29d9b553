from jsloop.kernel.scheduler cimport Scheduler

cpdef node_turn(Scheduler scheduler)
cpdef browser_turn(Scheduler scheduler)
cdef _render_if_due(Scheduler scheduler)
cdef _use_idle_time(Scheduler scheduler)
