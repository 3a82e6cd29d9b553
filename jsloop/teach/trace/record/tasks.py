"""One name for each asyncio task, which no other task of the recording has."""

import asyncio
import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any
from weakref import WeakKeyDictionary

from jsloop.teach.trace.record.journal import TaskFacts
from jsloop.teach.trace.record.naming import paused_frames
from jsloop.teach.trace.record.sources import Sources

_DEFAULT_NAME = re.compile(r"Task-\d+")  # its number depends on what the process did before


class Tasks:
    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._facts: WeakKeyDictionary[asyncio.Task[Any], TaskFacts] = WeakKeyDictionary()

    def facts_of(self, task: asyncio.Task[Any]) -> TaskFacts:
        """Brought up to date, since a task gets its name only after it is first scheduled."""
        facts, name = self._facts.setdefault(task, TaskFacts()), task.get_name()
        facts.given_name = "" if _DEFAULT_NAME.fullmatch(name) else name
        if not facts.function and (frames := paused_frames(task, self._sources)):
            facts.function = self._sources.name(frames[0].f_code)
        return facts


def names_for(tasks: Iterable[TaskFacts]) -> dict[TaskFacts, str]:
    """The name that each was given, or else its function's, with a number if that is shared."""
    namesakes = defaultdict(list)
    for task in dict.fromkeys(tasks):
        own = (task.function, task.given_name) if task.is_main else (task.given_name, task.function)
        namesakes[own[0] or own[1] or "asyncio task"].append(task)
    return {
        task: f"{name} #{number}" if len(group) > 1 else name
        for name, group in namesakes.items()
        for number, task in enumerate(group, 1)
    }
