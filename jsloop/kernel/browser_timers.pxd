from jsloop.kernel.jobs cimport Job
from jsloop.kernel.tasks cimport TaskQueues
from jsloop.kernel.timers cimport Timeout, TimerList, Timers

cdef class DueTimer

cdef class BrowserTimers(Timers):
    cdef TaskQueues _tasks
    cdef list _came_due
    cdef object _last_undelayed
    cdef long long _nesting, _queued

    cdef fire(self, DueTimer task)
    cdef _schedule_next_beat(self, Timeout timer, beat)
    cdef _period(self, Timeout timer)
    cdef _schedule(self, Timeout timer, start)
    cdef _take_due(self, Timeout timer)
    cdef _enqueue(self, DueTimer task)
    cdef _run_list(self, TimerList members, due, long long order, now)
    cdef _since(self, TimerList members, bint keeps_place)
    cdef bint _must_wait(self, long long order, bint was_in_time)
    cpdef start(self, Timeout timer)
    cpdef run_due(self)

cdef class DueTimer(Job):
    cdef BrowserTimers timers
    cdef Timeout timer
    cdef object due
    cdef bint was_delayed

    cpdef run(self)
    cpdef fail(self, error)
    cpdef Job subject(self)
