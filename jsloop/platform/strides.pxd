cdef class Strides:
    cdef readonly object fn, pending
    cdef readonly list results
    cdef object _clock, _source, _stride, _usual_type, _watchdog
    cdef set _plain_types
    cdef bint _keeps_gil

    cdef bint _take(self, Py_ssize_t count)
    cdef _take_new_type(self, result)
    cdef _now(self)
