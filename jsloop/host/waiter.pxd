cimport cython

from jsloop.host.pump cimport Pump
from jsloop.kernel.promises cimport BasePromise, Reaction
from jsloop.kernel.scheduler cimport Scheduler

cdef class Waiter(Reaction):
    cdef public object _asyncio_future_blocking, _loop
    cdef object parked, shown
    cdef Pump pump

    cpdef run(self)
    cdef _park(self, task)
    cdef _take_wake(self)

@cython.locals(scheduler=Scheduler)
cdef Pump _current_pump()
@cython.locals(waiter=Waiter)
cdef Waiter _resumed_by(BasePromise promise, Pump pump)
