"""Asking for the order of a lesson's lines, and explaining the first wrong guess.

Each line that could be printed has a letter, and a guess is a string of letters. Every way in
which a guess can first go wrong is worked out ahead, so the site's script only looks one up.
"""

import random
import re
from collections.abc import Iterator
from string import ascii_lowercase
from typing import NamedTuple

from jsloop.teach.course.lesson import TEXT_FILE, Lesson, LessonError
from jsloop.teach.course.runs import MOST_LINES, MOST_ORDERS, Order

END = "."  # follows a guess's last letter, so that stopping early is a mistake like any other


class Reason(NamedTuple):
    line: str
    verdict: str
    why: str


class Mistake(NamedTuple):
    position: int  # how many lines were right before it
    summary: str
    reasons: list[Reason]
    order: int  # the viewer to open, by its order's number,
    step: int  # and where


class Quiz:
    def __init__(self, lesson: Lesson, orders: list[Order]) -> None:
        self._orders, self._never = orders, lesson.settings.never
        self._printed = orders[0].texts
        self._check_settings(lesson)
        self.choices: dict[str, str] = {}  # empty if there is nothing to ask, or too much
        self.mistakes: dict[str, Mistake] = {}
        self.praise = "Right, every line."
        if len(orders) > 1:
            self.praise += f" There is a race, so this is one of {len(orders)} right orders."
        if 1 < len(self._printed) + len(self._never) <= MOST_LINES and len(orders) <= MOST_ORDERS:
            self.choices = dict(zip(ascii_lowercase, self._shuffled(lesson.name), strict=False))
            self.mistakes = dict(self._mistakes())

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
        file, printed = lesson.folder / TEXT_FILE, self._printed
        for text in lesson.settings.race:
            if (count := printed.count(text)) != 1:
                raise LessonError(f"{file}: {text!r} is in a race, but is printed {count} times")
        for text in self._never:
            if text in printed:
                raise LessonError(f"{file}: {text!r} is listed under [never], but is printed")

    def _shuffled(self, seed: str) -> list[str]:
        """The same in every run, so that a class can call out letters; and never the answer."""
        printed = list(dict.fromkeys(self._printed))
        texts = sorted({*printed, *self._never})
        random.Random(seed).shuffle(texts)
        gives_it_away = [text for text in texts if text in printed] == printed
        return texts[::-1] if gives_it_away else texts

    def _mistakes(self) -> Iterator[tuple[str, Mistake]]:
        letters = {text: letter for letter, text in self.choices.items()}
        # For each right beginning, the letters that may follow, each with an order that shows it.
        forks: dict[str, dict[str, int]] = {}
        for number, order in enumerate(self._orders):
            answer = "".join(letters[text] for text in order.texts) + END
            for position, letter in enumerate(answer):
                forks.setdefault(answer[:position], {}).setdefault(letter, number)
        for beginning, ways in forks.items():
            for letter in (each for each in (*self.choices, END) if each not in ways):
                mistake = self._explain([*ways.values()], len(beginning), self.choices.get(letter))
                yield beginning + letter, mistake

    def _explain(self, numbers: list[int], position: int, guessed: str | None) -> Mistake:
        """The orders with these numbers begin as the guess does, and go on in different ways."""
        going_on = [number for number in numbers if position < len(self._orders[number].lines)]
        rights = [self._orders[number].lines[position] for number in going_on]
        number = (going_on or numbers)[0]
        order = self._orders[number]
        wrong = [] if guessed is None else [self._why_not(guessed, order, position)]
        if not rights:
            summary = f"There is no output line {position + 1}."
            return Mistake(position, summary, wrong, number, order.last_step)
        line = f"line {position + 1} is " + " or ".join(f'"{right.text}"' for right in rights)
        summary = (
            f"There is more: output {line}."
            if guessed is None
            else f'Output {line}, not "{guessed}".'
        )
        if len(rights) > 1:
            summary += f" It is a race, so {'either' if len(rights) == 2 else 'any'} may come."
        verdict = "may come now" if len(numbers) > 1 else "comes now"
        reasons = [Reason(right.text, verdict, right.why) for right in rights]
        return Mistake(position, summary, reasons + wrong, number, rights[0].step)

    def _why_not(self, guessed: str, order: Order, position: int) -> Reason:
        if guessed in order.texts[position:]:
            return Reason(guessed, "comes later", order.lines[position].why_not[guessed])
        if guessed in order.texts:
            return Reason(guessed, "does not come again", "It has already been printed.")
        if any(guessed in each.texts for each in self._orders):
            return Reason(
                guessed, "does not come here", "Only another order of the race prints it."
            )
        return Reason(guessed, "is never printed", self._never[guessed])
