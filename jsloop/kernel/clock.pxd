cpdef milliseconds(delay)
