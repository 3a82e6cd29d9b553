cimport cython

from jsloop.host.pump cimport Pump
from jsloop.kernel.promises cimport BasePromise, Reaction
from jsloop.kernel.scheduler cimport Scheduler

cdef class Waiter(Reaction):
    cdef public object _asyncio_future_blocking, _loop
    cdef object parked, shown
    cdef Pump pump
    cdef bint has_yielded

    cpdef run(self)
    cdef _park(self, task)
    cdef _take_wake(self)

@cython.locals(scheduler=Scheduler, pump=Pump, resumed=Waiter)
cpdef waiter_for(awaited, native)
