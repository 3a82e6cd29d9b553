from jsloop.kernel.jobs cimport Job
from jsloop.kernel.scheduler cimport Scheduler

cdef class Pump

cdef class Turn(Job):
    cdef Pump pump

    cpdef run(self)
    cpdef fail(self, error)

cdef class Pump:
    cdef public Scheduler scheduler
    cdef public object bare, context, host_queue, lifetime, loop, on_idle
    cdef public bint is_debugging, is_stopping, runs_io_last, watches_io
    cdef public Job resumed
    cdef public set async_calls
    cdef public double latest_deadline
    cdef object _alarm, _alarm_due, _call_soon, _enter, _newest_call, _pop, _push, _ready
    cdef Turn _turn
    cdef bint _turn_is_queued
    cdef Py_ssize_t _batches_in_a_row, _calls, _polls_left

    cpdef add(self, Job job)
    cpdef wake(self)
    cpdef bint is_busy(self)
    cpdef enter(self, Job job=*)
    cdef take_turn(self)
    cdef _call_after_the_rest(self)
    cdef _run_batches(self)
    cdef bint _may_skip_the_host(self)
    cdef _plan(self)
    cdef _rest(self)
    cdef bint _is_alive(self)
    cdef _set_alarm(self)
