cimport cython

from jsloop.kernel.promises cimport BasePromise, Reaction

cdef class Input

cdef class Combinator:
    cdef str api
    cdef BasePromise result
    cdef list inputs
    cdef object outer
    cdef Py_ssize_t waiting

    @cython.locals(promise=BasePromise, reaction=Input)
    cpdef start(self, values)
    @cython.locals(each=Input)
    cpdef abandon(self, BasePromise result, reaction)
    @cython.locals(reaction=Input)
    cpdef stop(self)
    cdef take(self, BasePromise source)
    cdef bint is_decisive(self, int state)
    cdef finish(self, list promises)
    @cython.locals(reaction=Input)
    cdef settle(self, int state, value)

cdef class Input(Reaction):
    cdef readonly Combinator combinator

    cpdef run(self)

cdef class All(Combinator):
    cdef bint is_decisive(self, int state)
    cdef finish(self, list promises)

cdef class AllSettled(Combinator):
    cdef finish(self, list promises)

cdef class First(Combinator):
    cdef bint is_decisive(self, int state)
    cdef finish(self, list promises)

cdef class Race(Combinator):
    cdef bint is_decisive(self, int state)
