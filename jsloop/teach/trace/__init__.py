"""Tracing: recording a run through the kernel's hooks, explaining it, and showing it."""

from jsloop.teach.trace.recording import Recording
from jsloop.teach.trace.steps import Step
from jsloop.teach.trace.tracing import (
    MAX_BLOCK,
    MAX_STEPS,
    LoopTrace,
    trace,
    trace_loop,
    trace_script,
)

__all__ = [
    "MAX_BLOCK",
    "MAX_STEPS",
    "LoopTrace",
    "Recording",
    "Step",
    "trace",
    "trace_loop",
    "trace_script",
]
