"""Tracing: recording a run through the kernel's hooks, explaining it, and showing it."""

from jsloop.teach.trace.recording import Recording
from jsloop.teach.trace.steps import Step
from jsloop.teach.trace.tracing import MAX_BLOCK, MAX_STEPS, trace, trace_script

__all__ = ["MAX_BLOCK", "MAX_STEPS", "Recording", "Step", "trace", "trace_script"]
