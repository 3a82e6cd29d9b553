"""Judging a guess, and explaining where it first goes wrong."""

import itertools
from pathlib import Path

import pytest

from jsloop.teach.course.lesson import Lesson, LessonError, Settings
from jsloop.teach.course.quiz import Quiz, Reason
from jsloop.teach.course.runs import Line, Order


def order_of(texts):
    lines = [
        Line(text, step, f"Why {step}.", {each: f"Not {each} at {step}." for each in texts[step:]})
        for step, text in enumerate(texts, 1)
    ]
    return Order(lines, 99, "")


def quiz_on(*texts, name="sample", others=(), **settings):
    orders = [*map(order_of, [texts, *others])]
    return Quiz(Lesson(Path(name), "Sample", "", "", Settings(**settings), []), orders)


def mistake_in(quiz, *texts):
    letters = {text: letter for letter, text in quiz.choices.items()}
    return quiz.first_mistake("".join(letters[text] for text in texts))


def test_the_first_wrong_line_is_explained_beside_the_right_one():
    mistake = mistake_in(quiz_on("end", "then", "timer"), "end", "timer", "then")
    assert (mistake.position, mistake.step) == (1, 2)
    assert mistake.summary == 'Output line 2 is "then", not "timer".'
    assert mistake.reasons == [
        Reason("then", "comes now", "Why 2."),
        Reason("timer", "comes later", "Not timer at 2."),
    ]


def test_in_a_race_either_line_may_come_and_each_has_its_own_recording():
    quiz = quiz_on("x", "y", "end", others=[("y", "x", "end")])
    mistake = mistake_in(quiz, "end")
    assert mistake.summary == (
        'Output line 1 is "x" or "y", not "end". It is a race, so either may come.'
    )
    assert [each.verdict for each in mistake.reasons] == [*["may come now"] * 2, "comes later"]
    assert (mistake.order, mistake_in(quiz, "y", "end").order) == (0, 1)
    assert "one of 2 right orders" in quiz.praise


def test_a_line_that_is_never_printed_gets_its_authors_reason():
    mistake = mistake_in(quiz_on("end", never={"timer": "It starves."}), "end", "timer")
    assert mistake.summary == "There is no output line 2."
    assert mistake.reasons == [Reason("timer", "is never printed", "It starves.")]
    assert mistake.step == 99


def test_stopping_early_is_a_mistake():
    assert mistake_in(quiz_on("a", "b"), "a").summary == 'There is more: output line 2 is "b".'


def test_a_line_guessed_once_too_often_is_said_to_be_over():
    assert mistake_in(quiz_on("a", "b"), "a", "a").reasons[1].verdict == "does not come again"


def test_exactly_the_explored_orders_are_right():
    quiz = quiz_on("a", "x", "a", "y", race=["x", "y"], others=["yaxa"], never={"n": "Never."})
    guesses = (each for size in range(6) for each in itertools.product("axyn", repeat=size))
    right = {"".join(guess) for guess in guesses if mistake_in(quiz, *guess) is None}
    assert right == {"axay", "yaxa"}


def test_the_choices_never_come_in_the_order_of_the_answer():
    for number in range(50):
        assert [*quiz_on("a", "b", name=f"lesson{number}").choices.values()] == ["b", "a"]


def test_a_guess_may_be_typed_with_spaces_commas_and_capitals():
    quiz = quiz_on("x", "y", "z")
    assert quiz.parse(" C, a b") == "cab"
    with pytest.raises(ValueError, match="'d' is not one of the letters a to c"):
        quiz.parse("abd")


@pytest.mark.parametrize(("count", "choices"), [(0, 0), (1, 0), (2, 2), (26, 26), (27, 0)])
def test_too_few_or_too_many_lines_make_no_question(count, choices):
    assert len(quiz_on(*map(str, range(count))).choices) == choices


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"race": ["a", "c"]}, "'c' is in a race, but is printed 0 times"),
        ({"never": {"a": "No."}}, r"'a' is listed under \[never\], but is printed"),
    ],
)
def test_settings_that_contradict_the_run_are_refused(settings, message):
    with pytest.raises(LessonError, match=message):
        quiz_on("a", "b", **settings)
