from jsloop.host.handles cimport Handle, TimerHandle
from jsloop.host.pump cimport Pump

cdef Pump _pump_of(loop)
cdef _context_for(given)
cdef TimerHandle _start_timer(Pump pump, TimerHandle handle, now, due)
