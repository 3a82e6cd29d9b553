import threading
import time

import pytest

import jsloop


def test_another_thread_can_abort_a_call(run):
    async def main():
        async with jsloop.WorkerPool(1) as pool:
            controller = jsloop.AbortController()
            call = pool.run(time.sleep, 3600, signal=controller.signal)
            threading.Thread(target=controller.abort).start()
            await call

    with pytest.raises(jsloop.AbortError):
        run(main)
