cdef class KeptTask:
    cdef readonly object task
    cdef object _cancel, _scheduler
    cdef bint _was_left_over

cpdef stepped_task(callback)
cdef _create_task(loop, coroutine, context)
