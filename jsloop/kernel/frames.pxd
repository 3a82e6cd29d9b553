cimport cython

from jsloop.kernel.jobs cimport Job

cdef class FrameRequest(Job):
    cdef object frames

@cython.final
cdef class Frames:
    cdef readonly dict painters, requests
    cdef readonly object batch, count, dropped, due, rate
    cdef object _backlog, _catch_up_until, _in_frame, _last_slot, _scheduler, _shift
