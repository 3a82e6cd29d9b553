cimport cython

from jsloop.kernel.checkpoint cimport Checkpoint
from jsloop.kernel.jobs cimport Job

cdef class Reaction

cdef class BasePromise:
    cdef object __weakref__
    cdef public Checkpoint _scheduler
    cdef public object _producer, _reactions, _rejection, _value, _work
    cdef public int _handling, _state

    cdef _open(self, Checkpoint scheduler, api)
    @cython.locals(scheduler=Checkpoint)
    cdef _subscribe(self, Reaction reaction)
    cdef _unsubscribe(self, Reaction reaction)
    cdef _abandon(self, Reaction reaction)
    cdef _settle(self, int state, value)
    cdef _resolve(self, value)
    cdef _follow(self, BasePromise leader)
    cdef _adopt_if_thenable(self, value)

@cython.locals(reaction=Reaction)
cpdef abandon_unawaited(BasePromise promise)

cdef class Reaction(Job):
    cdef readonly BasePromise promise, source

    cdef link(self, str api, BasePromise source, BasePromise promise)
    cpdef run(self)
    cpdef fail(self, error)

cdef class Then(Reaction):
    cdef readonly object on_rejected

    cpdef handler(self)
    cpdef run(self)

cdef class Finally(Reaction):
    cpdef run(self)

cdef class AfterFinally(Reaction):
    cdef BasePromise held_back

    cpdef run(self)

cdef class Following(Reaction):
    cpdef run(self)

cdef class Relay(Reaction):
    cdef Reaction reaction

    cpdef run(self)

cdef class Detached(Reaction):
    cdef object stop, weak_promise

    cpdef run(self)

@cython.final
cdef class Deferred:
    cdef readonly object stop
    cdef BasePromise _unsettled
    cdef readonly bint is_used

    cpdef run(self, executor)
    cpdef resume(self, BasePromise promise, reaction)
    cpdef _apply(self, int state, value)
    cdef _finish(self, int state, value)

cdef class ThenableCall(Job):
    cdef Deferred deferred

    cpdef run(self)
