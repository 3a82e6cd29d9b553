"""Asking for the order of a lesson's lines, and explaining the first wrong guess.

Each line that could be printed has a letter, and a guess is a string of letters. Every way in
which a guess can first go wrong is worked out ahead, so the site's script only looks one up.
"""

from __future__ import annotations

import random
import re
from collections.abc import Iterator
from string import ascii_lowercase
from typing import NamedTuple

from jsloop.teach.course.lesson import TEXT_FILE, Lesson, LessonError
from jsloop.teach.course.runs import Line

END = "."  # follows a guess's last letter, so that stopping early is a mistake like any other
MOST_LINES = len(ascii_lowercase)


class Reason(NamedTuple):
    line: str
    verdict: str
    why: str


class Mistake(NamedTuple):
    position: int  # how many lines were right before it
    summary: str
    reasons: list[Reason]
    step: int | None  # where to open the viewer


class Quiz:
    def __init__(self, lesson: Lesson, lines: list[Line]) -> None:
        self._lines = lines
        self._never, self._race = lesson.settings.never, lesson.settings.race
        self._check_settings(lesson)
        self.choices: dict[str, str] = {}  # empty if there is nothing to ask, or too much
        self.mistakes: dict[str, Mistake] = {}
        if 1 < len(self._lines) + len(self._never) <= MOST_LINES:
            self.choices = dict(zip(ascii_lowercase, self._shuffled(lesson.name), strict=False))
            for order in self._right_orders():
                self.mistakes.update(self._mistakes_from(order))

    def parse(self, typed: str) -> str:
        """The letters of a typed guess, which may have spaces or commas between them."""
        guess = re.sub(r"[\s,]", "", typed).lower()
        if unknown := [letter for letter in guess if letter not in self.choices]:
            raise ValueError(f"{unknown[0]!r} is not one of the letters a to {max(self.choices)}.")
        return guess

    def first_mistake(self, guess: str) -> Mistake | None:
        beginnings = ((guess + END)[: count + 1] for count in range(len(guess) + 1))
        return next((self.mistakes[each] for each in beginnings if each in self.mistakes), None)

    def _check_settings(self, lesson: Lesson) -> None:
        file, printed = lesson.folder / TEXT_FILE, [line.text for line in self._lines]
        for text in self._race:
            if (count := printed.count(text)) != 1:
                raise LessonError(f"{file}: {text!r} is in a race, but is printed {count} times")
        for text in self._never:
            if text in printed:
                raise LessonError(f"{file}: {text!r} is listed under [never], but is printed")

    def _shuffled(self, seed: str) -> list[str]:
        """The same in every run, so that a class can call out letters; and never the answer."""
        printed = list(dict.fromkeys(line.text for line in self._lines))
        texts = sorted({*printed, *self._never})
        random.Random(seed).shuffle(texts)
        gives_it_away = [text for text in texts if text in printed] == printed
        return texts[::-1] if gives_it_away else texts

    def _right_orders(self) -> Iterator[list[Line]]:
        yield self._lines
        if self._race:
            first, second = (line for line in self._lines if line.text in self._race)
            yield [{first: second, second: first}.get(line, line) for line in self._lines]

    def _mistakes_from(self, order: list[Line]) -> Iterator[tuple[str, Mistake]]:
        answers = [self._spell(each) for each in self._right_orders()]
        for position in range(len(order) + 1):
            for letter in (*self.choices, END):
                guess = self._spell(order)[:position] + letter
                if not any(answer.startswith(guess) for answer in answers):
                    yield guess, self._explain(order, position, self.choices.get(letter))

    def _spell(self, order: list[Line]) -> str:
        letters = {text: letter for letter, text in self.choices.items()}
        return "".join(letters[line.text] for line in order) + END

    def _explain(self, order: list[Line], position: int, guessed: str | None) -> Mistake:
        reasons = [] if guessed is None else [self._why_not(guessed, order[position:])]
        if position == len(order):
            return Mistake(position, f"There is no output line {position + 1}.", reasons, None)
        right = order[position]
        if guessed is None:
            summary = f'There is more: output line {position + 1} is "{right.text}".'
        else:
            summary = f'Output line {position + 1} is "{right.text}", not "{guessed}".'
        if position and order[position - 1].start == right.start:
            step, why = right.step, f"The running code goes on, uninterrupted, to {right.where}."
        else:
            step, why = right.start, f"{right.why} It reaches {right.where}."
        return Mistake(position, summary, [Reason(right.text, "comes now", why), *reasons], step)

    def _why_not(self, guessed: str, remaining: list[Line]) -> Reason:
        if guessed in self._never:
            return Reason(guessed, "is never printed", self._never[guessed])
        line = next((each for each in remaining if each.text == guessed), None)
        if line is None:
            return Reason(guessed, "does not come again", "It has already been printed.")
        if line.start == remaining[0].start:
            return Reason(guessed, "comes later", f"The same code has yet to get to {line.where}.")
        return Reason(guessed, "comes later", line.why)
