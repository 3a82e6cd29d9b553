cpdef arity(callback)
