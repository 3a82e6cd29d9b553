"""A terminal animation that stays smooth while the same thread counts primes.

    python examples/progress.py             the work goes in slices, with frames between them
    python examples/progress.py --blocking  the work goes in one piece, and everything freezes

Frame callbacks only update `Scene`. The terminal is drawn once a frame, from `display.on_paint`.
"""

import argparse
import math
from dataclasses import dataclass

from rich.console import Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.text import Text

import jsloop
from jsloop import Promise, display, request_animation_frame

WIDTH = 50


@dataclass
class Scene:
    total: int
    done: int = 0
    ball: float = 0  # from 0, at the left, to 1

    def draw(self):
        return Group(
            Text(" " * round(self.ball * (WIDTH - 1)) + "o", style="bold yellow"),
            ProgressBar(self.total, self.done, width=WIDTH),
            Text(
                f"\n{self.done / self.total:.0%} done, {display.frame_count} frames painted, "
                f"{display.dropped_frames} dropped"
            ),
        )


def is_prime(n):
    return n > 1 and all(n % divisor for divisor in range(2, math.isqrt(n) + 1))


async def next_paint():
    await Promise(lambda resolve: request_animation_frame(resolve))
    await jsloop.sleep()  # the frame is painted after its microtasks, and before the next task


async def main(limit, is_blocking):
    scene = Scene(limit)

    def animate(timestamp):
        scene.ball = (1 - math.cos(timestamp / 300)) / 2
        if scene.done < scene.total:
            request_animation_frame(animate)

    def on_progress(done):
        scene.done = done

    with Live(auto_refresh=False) as terminal:
        display.on_paint(lambda: terminal.update(scene.draw(), refresh=True))
        request_animation_frame(animate)
        await next_paint()
        if is_blocking:
            verdicts = [is_prime(n) for n in range(limit)]
            on_progress(limit)
        else:
            verdicts = await jsloop.map_chunked(is_prime, range(limit), on_progress=on_progress)
        await next_paint()
    print(f"\nThere are {sum(verdicts):,} primes below {limit:,}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("limit", nargs="?", type=int, default=500_000)
    parser.add_argument("--blocking", action="store_true", help="do the work in one piece")
    options = parser.parse_args()
    if options.limit < 1:
        parser.error("the limit must be 1 or more")
    jsloop.run(main, options.limit, options.blocking, mode="browser")
