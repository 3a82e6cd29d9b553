from jsloop.kernel.jobs cimport Job, JobQueue

cdef class Checkpoint:
    cdef public object hooks, host, loop, pace, process
    cdef public JobQueue microtasks, ticks
    cdef public list rejections
    cdef public Job running_job
    cdef public bint is_sampled, notes_origins

    cpdef replan(self)
    cpdef adopt(self, Job job)
    cpdef announce(self, Job job)
    cpdef schedule(self, Job job)
    cpdef schedule_task(self, Job job, priority=*)
    cpdef enqueue(self, Job job, JobQueue queue)
    cpdef run(self, Job job)
    cpdef call(self, Job job)
    cpdef run_batch(self, JobQueue queue)
    cpdef checkpoint(self)
    cpdef drain(self, JobQueue queue)
