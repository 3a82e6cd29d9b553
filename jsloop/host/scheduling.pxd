from jsloop.kernel.jobs cimport Job
from jsloop.kernel.scheduler cimport Scheduler
from jsloop.kernel.timers cimport Timeout

cdef class Immediate(Job):
    pass

cdef Scheduler _scheduler_for(api, fn)
cdef Timeout _start_timer(api, fn, delay, tuple args)
