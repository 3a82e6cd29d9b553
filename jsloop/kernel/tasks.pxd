cimport cython

from jsloop.kernel.checkpoint cimport Checkpoint
from jsloop.kernel.jobs cimport Job, JobQueue

@cython.final
cdef class TaskQueues:
    cdef readonly dict continuations, delayed, posted
    cdef readonly Py_ssize_t count
    cdef Checkpoint _scheduler
    cdef JobQueue _ordinary
    cdef list _by_rank
    cdef tuple _kinds
    cdef long long _order
    cdef Py_ssize_t _delayed_count, _streak

    cpdef post(self, Job task, JobQueue queue=*)
    cpdef run_next(self)
    cpdef run_batch(self)
    @cython.locals(rank=Py_ssize_t)
    cdef _next_queue(self)
