from jsloop.host.pump cimport Pump

cdef class AsyncioHost(Pump):
    cdef public object connections, ended_by, notes_origins
