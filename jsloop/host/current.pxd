cpdef current()
