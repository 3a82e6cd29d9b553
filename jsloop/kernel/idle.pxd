cimport cython

from jsloop.kernel.checkpoint cimport Checkpoint
from jsloop.kernel.jobs cimport Job

@cython.final
cdef class IdleDeadline:
    cdef readonly bint did_timeout
    cdef object _clock, _end

cdef class IdleRequest(Job):
    cdef public object idle, period, timeout

@cython.final
cdef class IdleCallbacks:
    cdef readonly object requests
    cdef object _period, _period_end, _scheduler

    @cython.locals(scheduler=Checkpoint)
    cpdef request(self, callback)
    cpdef withdraw(self, IdleRequest request)
    cpdef next_due(self)
    cpdef run_next(self)
    cdef IdleRequest _oldest(self)
    cdef _take(self, IdleRequest request, end, bint did_timeout)
