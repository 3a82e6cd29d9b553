cimport cython

from jsloop.kernel.checkpoint cimport Checkpoint
from jsloop.kernel.promises cimport BasePromise, Deferred, Finally, Reaction, Then
from jsloop.kernel.scheduler cimport Scheduler

@cython.locals(promise=BasePromise)
cdef _pending(cls, Checkpoint scheduler, api)
cpdef tuple deferred_promise(Checkpoint scheduler, api)
cdef _execute(BasePromise promise, executor)
cdef _chain(Reaction reaction, Checkpoint scheduler)
@cython.locals(promise=BasePromise, scheduler=Scheduler)
cdef _resolved(cls, value, api)
cdef _handler(value)
