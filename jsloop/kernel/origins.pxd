cdef dict _owners
cdef frozenset _MACHINERY

cpdef owner_of(frame)
cpdef owner_of_code(code, dict namespace)
