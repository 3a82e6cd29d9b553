cimport cython

cdef class Job:
    cdef public str api
    cdef public object callback, context, origin, scheduler, task
    cdef public tuple args
    cdef public bint has_started, is_cancelled, referenced
    cdef public long long order

    cpdef prepare(self, str api, callback, tuple args)
    cpdef run(self)
    cpdef fail(self, error)
    cpdef discard(self)
    cpdef invoke(self, callback, tuple args)
    cpdef get_context(self)
    cpdef Job subject(self)

@cython.final
cdef class JobQueue:
    cdef readonly object jobs, name, pop, push

    @cython.locals(first=Job)
    cpdef bint has_referenced(self)
