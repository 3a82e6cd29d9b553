cdef bint _is_paused_pipe(transport)
