from jsloop.host.pump cimport Pump
from jsloop.kernel.jobs cimport Job

cdef class Handle(Job):
    cdef object __weakref__

    cpdef run(self)
    cpdef fail(self, error)

cdef class TimerHandle(Handle):
    cdef readonly object _source_traceback
    cdef double _when
    cdef Pump pump

    cpdef run(self)

cdef class DirectCall(Job):
    cdef object error, result

    cpdef run(self)
    cpdef fail(self, error)

cpdef call_directly(Pump pump, api, callback, tuple args)
