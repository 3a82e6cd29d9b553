cimport cython

from jsloop.kernel.checkpoint cimport Checkpoint
from jsloop.kernel.frames cimport Frames
from jsloop.kernel.idle cimport IdleCallbacks
from jsloop.kernel.jobs cimport Job, JobQueue
from jsloop.kernel.tasks cimport TaskQueues
from jsloop.kernel.timers cimport Timers

cdef class Scheduler(Checkpoint):
    cdef readonly JobQueue arrivals, closings, immediates
    cdef readonly TaskQueues tasks
    cdef readonly Timers timers
    cdef readonly Frames frames
    cdef readonly IdleCallbacks idle
    cdef readonly dict holds, in_flight
    cdef readonly list closers, phases
    cdef public object clock, mode, time_origin, turn
    cdef public bint in_node, is_closing, is_first_turn, is_virtual
    cdef dict _services

    cpdef post(self, Job job, JobQueue phase=*)
    cpdef take_turn(self)
    @cython.locals(phase=JobQueue)
    cpdef bint has_tasks(self)
    cpdef bint has_idle_work(self)
    cpdef bint has_deadlines(self)
    cpdef bint has_work(self)
    cpdef next_due(self)
