cimport cython

from jsloop.kernel.checkpoint cimport Checkpoint
from jsloop.kernel.jobs cimport Job

cdef class Timers

@cython.trashcan(True)  # frees a long list without deep recursion
cdef class Link(Job):
    cdef public object due
    cdef public Link next, previous

    cdef unlink(self)

cdef class TimerList(Link):
    cdef public object key

    cpdef bint is_empty(self)

cdef class Timeout(Link):
    cdef object __weakref__
    cdef public object delay
    cdef public Timers timers
    cdef public bint repeats
    cdef public long long nesting

    cpdef run(self)
    cpdef disarm(self)

cdef class Timers:
    cdef public Checkpoint scheduler
    cdef public list heap
    cdef public object now, shortest_delay
    cdef public Py_ssize_t referenced
    cdef dict _lists
    cdef object _last_set_at, _resumes_at
    cdef bint _is_virtual
    cdef long long _known_to_turn, _order
    cdef Py_ssize_t _origins_left, _tidy_at

    cpdef start_time(self)
    cpdef expect_turn(self)
    cpdef begin_turn(self)
    cpdef add(self, Timeout timer)
    cpdef start(self, Timeout timer)
    cpdef add_deadline(self, Job job, now, due)
    cpdef release(self, Job job)
    @cython.locals(source=Job, order=cython.longlong)
    cpdef next_due(self)
    @cython.locals(source=Job, order=cython.longlong, heap=list)
    cpdef run_due(self)
    cdef _announce(self, Job job, due)
    cdef long long _next_order(self)
    cdef _arm_from(self, Timeout timer, start)
    @cython.locals(members=TimerList)
    cdef _arm(self, Timeout timer, key, due)
    cdef _append(self, TimerList members, Timeout timer, due)
    cdef _push(self, tuple entry)
    @cython.locals(timer=Timeout)
    cdef _run_list(self, TimerList members, due, long long order, now)
    cdef _beat(self, Timeout interval)
    cdef bint _must_wait(self, long long order, bint was_in_time)
    cdef bint _is_stale(self, TimerList members, due, long long order)
    cdef _put_back(self, TimerList members, bint keeps_place)
    @cython.locals(first=Timeout)
    cdef _since(self, TimerList members, bint keeps_place)
    cdef _forget(self, TimerList members)
    @cython.locals(source=Job)
    cdef _tidy(self)
