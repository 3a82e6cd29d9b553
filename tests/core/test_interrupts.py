"""Ctrl-C lands between any two calls, the scheduler's own included."""

import asyncio
import gc
import itertools
import sys

import pytest

import jsloop

from support import in_both_modes

CALLS = 250  # more than a round of `busy` makes


def interrupt_at(call_number):
    calls = itertools.count()

    def on_event(frame, event, _):
        if event == "call" and next(calls) == call_number:
            raise KeyboardInterrupt  # which also unsets this function

    sys.setprofile(on_event)


async def busy(call_number, log):
    sleep = jsloop.sleep  # imported beforehand, since an import runs finalizers
    try:
        interrupt_at(call_number)
        for _ in range(CALLS):
            await asyncio.sleep(0)
            await jsloop.Promise(lambda resolve: jsloop.set_immediate(resolve))
            await sleep(1)
    finally:
        log(call_number)


@pytest.fixture
def no_collections():
    """Python drops an interrupt that lands in a finaliser."""
    gc.collect()
    gc.disable()
    yield
    gc.enable()


@pytest.mark.slow
@in_both_modes
@pytest.mark.usefixtures("no_collections")
def test_ctrl_c_ends_the_program_quietly_wherever_it_lands(run, log, caplog, mode):
    for call_number in range(CALLS):
        with pytest.raises(KeyboardInterrupt):
            run(busy, call_number, log, mode=mode)
    gc.collect()
    assert (sorted(log), caplog.messages) == (list(range(CALLS)), [])
