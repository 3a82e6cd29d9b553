"""Turning the recorder's journal into steps, by playing it back against a model of the queues."""

import heapq
import itertools
from dataclasses import replace

from jsloop.kernel import MILLISECOND, Place
from jsloop.teach.trace.explain import narration, why
from jsloop.teach.trace.explain.races import find_races
from jsloop.teach.trace.explain.scene import RUNNABLE_TASKS, Entry, Scene, noun_for, phase_for
from jsloop.teach.trace.explain.selection import take_handler, worth_showing
from jsloop.teach.trace.record.journal import (
    CHECKPOINT,
    WAITING,
    Event,
    PromiseFacts,
    Spot,
    Stack,
    Work,
)
from jsloop.teach.trace.steps import Mark, Printed, PromiseLife, Stay, Step, StepKind, Write


class Replay:
    def __init__(self, events: list[Event], scene: Scene) -> None:
        self.scene = scene
        self.steps: list[Step] = []
        self.stays: list[Stay] = []
        self.printed: list[Printed] = []
        self.writes: list[Write] = []
        self.marks: list[Mark] = []
        self.promises: dict[PromiseFacts, PromiseLife] = {}
        self._last_start: Step | None = None
        self._last_work: Work | None = None
        # An end that says that the loop moves on, and what it is to say if the loop does not.
        self._moving_on: tuple[Step, str] | None = None
        self._timers: list[tuple[int, int, Entry]] = []
        self._job = -1
        self._outside: dict[PromiseFacts, Work] = {}
        self._numbers = itertools.count()
        self._open_lines: dict[str, Printed] = {}
        self._shown = worth_showing(events)
        self._races = find_races(events, self._shown, scene.mode)
        self._calling = {event.work for event in events if event.kind == "call"}
        for event in events:
            if event.kind == "stop":
                scene.is_ending = True
            elif event.kind in ("depart", "arrive"):
                continue
            elif event.work is None or event.work in self._shown:
                getattr(self, f"_on_{event.kind}")(event)

    def add(
        self, kind: StepKind, sentence: str, stack: Stack = (), at: Place | None = None
    ) -> Step:
        scene = self.scene
        step = Step(len(self.steps), kind, scene.time / MILLISECOND, sentence, scene.phase)
        step.stack, step.place = stack, stack[-1] if stack else at
        if (work := scene.running) is not None:
            step.queue, step.callback, step.job = scene.running_from, work.label, self._job
            step.place = step.place or work.place
            step.task = work.name if work.task else ""
            is_library = work.is_function and not work.is_plumbing and work not in self._calling
            step.in_library = is_library and kind in ("start", "print") and not stack
        if kind in ("start", "wait"):
            self._moving_on = None
        self.steps.append(step)
        return step

    def forget_last_end(self) -> None:
        """The last callback did not end by itself: the end of the program took it along."""
        if self.steps and self.steps[-1].kind == "end":
            self.steps.pop()
            self.scene.running = self._last_work

    def stay_on(self) -> None:
        """More has come of the last callback, as when a posted task settles its promise."""
        if self._moving_on is not None:
            step, sentence = self._moving_on
            step.sentence = sentence

    def is_stuck_in_one_callback(self) -> bool:
        if self.scene.running is None or self._last_start is None:
            return False
        return self.steps[-1].kind == "busy" or self._last_start.index < len(self.steps) // 2

    def _on_schedule(self, event: Event) -> None:
        if not self.scene.is_ending:
            self._advance(event)
            entry = self._enter(event)
            self.add("schedule", narration.scheduled(self.scene, entry), event.stack)

    def _on_move(self, event: Event) -> None:
        scene = self.scene
        assert event.work is not None
        if not scene.is_ending:
            self._advance(event)
            known = scene.entries.get(event.work)
            came_from = known.spot.queue if known else ""
            entry = self._enter(event)
            if came_from != entry.spot.queue or came_from == "timers":
                self.add(
                    "ready", narration.moved(scene, entry, came_from), event.stack, event.work.place
                )

    def _on_rearm(self, event: Event) -> None:
        if self.scene.is_ending:
            return
        entry, start = self._enter(event), self._last_start
        if start is not None and entry.work is self.scene.running:
            entry.stay.since = start.index
        else:
            self.add("schedule", narration.rearmed(entry), (), entry.work.place)

    def _on_cancel(self, event: Event) -> None:
        scene, work = self.scene, event.work
        if work is None or scene.is_ending:
            return
        entry = self._leave(work) if work in scene.entries else None
        if work.api == "set_interval":  # which may be running, and so in no queue
            self.add("cancel", narration.cleared(scene, work), event.stack, work.place)
        elif entry is not None:
            self.add("cancel", narration.cancelled(scene, entry), event.stack, work.place)

    def _on_start(self, event: Event) -> None:
        scene, work = self.scene, event.work
        assert work is not None
        self._advance(event)
        if work.api in ("main", "script"):
            if scene.is_ending:  # a script's second loop, which has nothing of the first's
                for dropped in list(scene.entries):
                    self._leave(dropped)
            scene.is_ending = False
        entry = self._leave(work) if work in scene.entries else None
        queue = entry.spot.queue if entry else ""
        self._job = entry.number if entry else -1
        if scene.phase == "waiting":  # for a microtask that something outside has queued
            scene.phase = "poll" if scene.mode == "node" else "task"
        scene.phase = phase_for(work, queue, scene.mode) or scene.phase
        if work.api.startswith("process ") and not (queue or work.api.endswith("exit")):
            self.stay_on()
        sentence = why.started(scene, work, entry)
        scene.running, scene.running_from, self._last_work = work, queue, work
        self._last_start = self.add("start", sentence, event.stack, work.place)
        self._last_start.race = self._races.get(id(event), "")
        noun = noun_for(work, queue)
        scene.ran[noun] += 1
        scene.has_run.add(work)
        scene.recent.append((work.name, noun))

    def _on_end(self, event: Event) -> None:
        scene = self.scene
        assert event.work is not None
        self._advance(event)
        scene.running = None
        if not scene.is_ending and event.work.api != "script":
            step = self.add("end", narration.ended(scene, event.work), (), self.steps[-1].place)
            step.queue = scene.running_from
            self._moving_on = step, narration.ended(scene, event.work, moves_on=False)

    def _on_call(self, event: Event) -> None:
        if not (event.stack and self.steps):
            return
        last, is_resuming = self.steps[-1], event.detail
        running = self.scene.running
        is_callback = (
            not last.stack
            and running
            and (running.task or event.stack[-1].function == running.name)
        )
        if last.kind == "start" and (is_resuming or is_callback):
            last.stack, last.place = event.stack, event.stack[-1]
        elif not is_resuming:
            self._advance(event)
            self.add("call", narration.called(event.stack), event.stack)

    def _on_return(self, event: Event) -> None:
        if len(event.stack) > 1:
            self._advance(event)
            self.add("return", narration.returned(event.stack), event.stack[:-1])

    def _on_raise(self, event: Event) -> None:
        self._advance(event)
        self.add("raise", narration.raised(event.stack, event.detail), event.stack)

    def _on_busy(self, event: Event) -> None:
        scene = self.scene
        scene.time = max(scene.time, event.time)
        self.add("busy", narration.was_busy(scene, event.detail), event.stack)
        self._advance(event)

    def _on_stall(self, event: Event) -> None:
        kind, length = event.detail
        if not self.scene.is_ending:
            has_passed = 0 if kind == "slow work" else length
            self._advance(replace(event, time=event.time - has_passed))
            self.scene.time = max(self.scene.time, event.time)
            self.add("stall", narration.held_up(kind, length), event.stack)

    def _on_print(self, event: Event) -> None:
        self._advance(event)
        stream, text = event.detail
        at = event.work.place if event.work else None
        who = narration.printer(self.scene, event.stack, stream)
        sentence = narration.printed(who, text, stream in self._open_lines)
        step = self.add("print", sentence, event.stack, at)
        self.writes.append(Write(text, stream, step.index))
        cause = self._last_start if event.work and self._last_start else step
        *whole, rest = text.split("\n")
        begun = self._open_lines.get(stream)
        if event.work and begun and begun.step.index < cause.index and not text.startswith("\n"):
            self._open_lines.pop(stream).end = ""
        for piece in [*whole, rest] if rest else whole:
            if stream not in self._open_lines:
                self._open_lines[stream] = Printed("", stream, step, cause.sentence, cause.race)
                self.printed.append(self._open_lines[stream])
            line = self._open_lines.pop(stream)
            line.text += piece
        if rest:
            self._open_lines[stream] = line

    def _on_mark(self, event: Event) -> None:
        self._advance(event)
        name, start, end = event.detail
        step = self.add("mark", narration.marked(name, start, end), event.stack)
        self.marks.append(Mark(name, start / MILLISECOND, end and end / MILLISECOND, step.index))

    def _on_promise(self, event: Event) -> None:
        facts, place = event.detail, event.stack[-1] if event.stack else None
        self.promises[facts] = PromiseLife(facts.label, place, len(self.steps))
        if facts.is_outside:
            work = self._outside[facts] = Work("promise", facts.label, place)
            self._on_schedule(Event("schedule", event.time, work, event.stack, Spot("outside")))

    def _on_settle(self, event: Event) -> None:
        life, facts = self.promises[event.detail], event.detail
        if self.scene.running is None:
            self._advance(event)
        life.settled, life.state, life.value = len(self.steps), facts.state, facts.value
        if (work := self._outside.pop(facts, None)) in self.scene.entries:
            self._leave(work)

    def _advance(self, event: Event) -> None:
        """Let time pass up to an event: the loop may sleep, and timers may come due."""
        scene = self.scene
        due = self._take_due(event.time)
        is_quiet = scene.running is None and not scene.count(*CHECKPOINT, *RUNNABLE_TASKS)
        if is_quiet and self.steps and not scene.is_ending:
            self._note_wait(event, due)
        if due and not scene.is_ending:
            self._note_due(due)
        scene.time = max(scene.time, event.time)

    def _take_due(self, time: int) -> list[Entry]:
        due = []
        while self._timers and self._timers[0][0] <= time:
            when, _, entry = heapq.heappop(self._timers)
            if self.scene.queues["timers"].get(entry.work) is entry and entry.due == when:
                due.append(entry)
        return due

    def _note_wait(self, event: Event, due: list[Entry]) -> None:
        scene, until = self.scene, event.time
        has_slept = until - scene.time >= MILLISECOND
        if due:
            until, reason = due[0].due or 0, f"until the timer {due[0].work} is due"
        elif event.work in scene.queues["frame"] and has_slept:
            reason = "until the next frame"
        elif event.work in scene.queues["outside"] or (has_slept and scene.phase != "waiting"):
            reason = "until something arrives from outside"
        else:
            return
        if until > scene.time or not due:
            scene.phase = "waiting"
            self.add("wait", narration.waited(scene, until, reason))

    def _note_due(self, due: list[Entry]) -> None:
        scene = self.scene
        scene.time = max(scene.time, due[-1].due or 0)
        for entry in due:
            entry.ready = entry.ready or scene.readiness()
            if scene.mode == "node":
                self._leave(entry.work)
                self._put(entry, Spot("due"))
        # In the browser a due timer joins the task queue, and that is a step of its own.
        if scene.mode == "node" or scene.running is not None or scene.count(*CHECKPOINT):
            stack = self.steps[-1].stack if scene.running else ()
            self.add("due", narration.came_due(scene, due), stack, due[0].work.place)

    def _enter(self, event: Event) -> Entry:
        scene, work, spot = self.scene, event.work, event.detail
        assert work is not None
        take_handler(work, spot)
        if spot.queue in CHECKPOINT:
            self.stay_on()
        if work in scene.entries and spot.queue != "timers":
            entry = self._leave(work)
        else:
            if work in scene.entries:
                self._leave(work)
            entry = Entry(
                work, spot, next(self._numbers), scene.running_from, scene.ran.total(),
                spot.due, spot.delay,
            )  # fmt: skip
        is_prompt = spot.queue == "timers" and spot.delay <= 1
        if spot.queue not in (*WAITING, "frame") or is_prompt:
            entry.ready = entry.ready or scene.readiness()
        if spot.due is not None:
            heapq.heappush(self._timers, (spot.due, entry.number, entry))
        self._put(entry, spot)
        return entry

    def _put(self, entry: Entry, spot: Spot) -> None:
        work, due = entry.work, None if spot.due is None else spot.due / MILLISECOND
        entry.spot = spot
        entry.stay = Stay(
            work.label, work.api, work.place, spot.queue, entry.number, len(self.steps), due=due
        )
        self.stays.append(entry.stay)
        self.scene.entries[work] = self.scene.queues[spot.queue][work] = entry

    def _leave(self, work: Work) -> Entry:
        entry = self.scene.entries.pop(work)
        del self.scene.queues[entry.spot.queue][work]
        entry.stay.until = len(self.steps)
        return entry
