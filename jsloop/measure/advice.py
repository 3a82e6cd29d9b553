"""Which strategy to use and why, from the figures that the table shows."""

from collections.abc import Iterator

from jsloop.measure.rows import FRAME_MS, LONG_TASK_MS, Row, ms
from jsloop.measure.strategies import STRATEGIES
from jsloop.measure.trial import Trial

CLEAR_GAIN = 1.15  # how much better a strategy must be, to be worth more than a simpler one
UNFELT_MS = 1  # of latency, on top of that
TOO_SLOW = 2  # times as long as another strategy takes for the job
FAR_SLOWER = 3  # times as long as later runs, for a first run
GENERAL = ("blocking", "budget", "thread", "workers")  # the rest suit these items on this machine
SIMPLEST_FIRST = list(dict.fromkeys([*GENERAL, *STRATEGIES]))


class Advice:
    """The lowest p95 latency wins. `ruled_out` has the reason for each that could not."""

    def __init__(self, rows: list[Row], first_run: Trial | None) -> None:
        self._rows = {row.strategy: row for row in rows}
        self.ruled_out = {row.strategy: row.fault for row in rows if row.fault}
        self._usable = {
            name: self._rows[name].typical()
            for name in SIMPLEST_FIRST
            if name in self._rows and name not in self.ruled_out
        }
        self._plain = plain = self._usable["blocking"]
        self._is_harmless = max(plain.longest_stall, plain.p95_latency) < FRAME_MS
        is_cold = first_run and first_run.total >= max(FRAME_MS, FAR_SLOWER * plain.total)
        self._cold_run = first_run if is_cold else None
        if self._is_harmless:
            self.strategy = "budget" if self._slices_help_first_run() else "blocking"
        else:
            self._rule_out_long_stalls()
            self._rule_out_slow_jobs()
            self._rule_out_narrow_leads()
            self.strategy = _best_of(self._eligible())

    def sentences(self) -> list[str]:
        """The verdict, and then what else its reader has to know."""
        return [self._verdict(), *self._on_first_run(), *self._on_rivals(), *self._on_ruled_out()]

    def _slices_help_first_run(self) -> bool:
        cold = self._cold_run
        return cold is not None and "budget" in self._usable and 2 * cold.longest_stall < cold.total

    def _eligible(self) -> dict[str, Trial]:
        return {name: trial for name, trial in self._usable.items() if name not in self.ruled_out}

    def _rule_out_long_stalls(self) -> None:
        """One long stall in a long job meets too few requests to show in the p95."""
        shortest = min(trial.longest_stall for trial in self._usable.values())
        for name, trial in self._usable.items():
            if trial.longest_stall >= max(LONG_TASK_MS, 2 * shortest):
                self.ruled_out[name] = f"it stalls the loop for {ms(trial.longest_stall)}"

    def _rule_out_slow_jobs(self) -> None:
        """Once requests take less than a frame, a little less is not worth a far longer job."""
        eligible = self._eligible()
        if smooth := [name for name, trial in eligible.items() if trial.p95_latency < FRAME_MS]:
            fastest = min(smooth, key=lambda name: eligible[name].total)
            least = eligible[fastest].total
            for name, trial in eligible.items():
                if trial.total > TOO_SLOW * least:
                    self.ruled_out[name] = (
                        f"its job takes {ms(trial.total)}, against {ms(least)} for {fastest}"
                    )

    def _rule_out_narrow_leads(self) -> None:
        """A strategy that is not a general one has to win beyond the noise."""
        eligible = self._eligible()
        if general := {name: trial for name, trial in eligible.items() if name in GENERAL}:
            best = _best_of(general)
            for name in eligible:
                if name not in GENERAL and self._rows[name].overlaps(self._rows[best]):
                    self.ruled_out[name] = f"it does not clearly beat {best}, which is simpler"

    def _verdict(self) -> str:
        row, best, plain = self._rows[self.strategy], self._usable[self.strategy], self._plain
        if self._is_harmless:
            if self._cold_run is None:
                return (
                    f"Leave it as it is: its longest stall, {ms(plain.longest_stall)}, "
                    "is less than a frame."
                )
            if self.strategy == "budget":
                return "Use map_chunked, for the sake of the first run."
            return "A plain loop will do only after the first run, so make that one at start-up."
        if self.strategy == "blocking":
            return (
                "No strategy that was run does clearly better than a plain loop, "
                "so cut the work into smaller items, or into ones that a worker can take."
            )
        verdict = (
            f"Use {STRATEGIES[self.strategy].advice}: a request takes {ms(best.p95_latency)} "
            f"instead of {ms(plain.p95_latency)} (p95), "
            f"and the job {ms(best.total)} instead of {ms(plain.total)}"
        )
        if row.startup_ms is not None:
            verdict += f", once the workers have started ({ms(row.startup_ms)})"
        if best.longest_stall >= LONG_TASK_MS:
            stall = ms(best.longest_stall)
            verdict += f". It still stalls the loop for {stall}, so cut the work into smaller items"
        return f"{verdict}."

    def _on_first_run(self) -> Iterator[str]:
        if cold := self._cold_run:
            yield (
                f"The first run was far slower than those in the table, as with a cache or a lazy "
                f"import: with map_chunked it took {ms(cold.total)}, and stalled the loop for "
                f"{ms(cold.longest_stall)} at most. New items may cost that much again."
            )

    def _on_rivals(self) -> Iterator[str]:
        if self._is_harmless:
            return
        chosen, best = self._rows[self.strategy], self._usable[self.strategy]
        rivals = {name: t for name, t in self._eligible().items() if name != self.strategy}
        overlapping = [name for name in rivals if chosen.overlaps(self._rows[name])]
        if overlapping:
            yield (
                f"The latency ranges of {_listed([self.strategy, *overlapping])} overlap too much "
                "to choose between them with confidence; more --rounds may tell them apart."
            )
        quicker = [
            name
            for name, trial in rivals.items()
            if trial.p95_latency < best.p95_latency and name not in overlapping
        ]
        if quicker:
            is_simplest = all(
                SIMPLEST_FIRST.index(self.strategy) < SIMPLEST_FIRST.index(name) for name in quicker
            )
            yield (
                f"The latency of {_listed(quicker)} is lower by too little to matter, and "
                f"{self.strategy} {'is simpler' if is_simplest else 'does the job sooner'}."
            )

    def _on_ruled_out(self) -> Iterator[str]:
        """The table shows why the others lost."""
        latency = self._usable[self.strategy].p95_latency
        for name, reason in self.ruled_out.items():
            if name not in self._usable or self._usable[name].p95_latency < latency:
                yield f"{name} is ruled out: {reason.removesuffix('.')}."


def _best_of(trials: dict[str, Trial]) -> str:
    """Of those whose latency is about the lowest: the first, or a clearly faster one."""
    limit = CLEAR_GAIN * min(trial.p95_latency for trial in trials.values()) + UNFELT_MS
    close = {name: trial for name, trial in trials.items() if trial.p95_latency <= limit}
    fastest = min(trial.total for trial in close.values())
    return next(name for name, trial in close.items() if trial.total <= fastest * CLEAR_GAIN)


def _listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
