"""A learner's way through the course: predict, see the run, read why, go on."""

from contextlib import suppress

from jsloop.teach.course.catalogue import Course
from jsloop.teach.course.lesson import Lesson, LessonError
from jsloop.teach.course.quiz import Quiz
from jsloop.teach.course.runs import Run, run_lesson
from jsloop.teach.course.terminal import Screen


def show(course: Course, lesson: Lesson) -> None:
    """The whole lesson, with no questions."""
    screen, run = Screen(), run_lesson(lesson)
    Quiz(lesson, run.orders)  # so that an author hears of settings which contradict the run
    screen.lesson(course, lesson)
    screen.output(run)
    screen.prose(lesson.explanation)
    screen.command_to_trace(lesson)


class Session:
    def __init__(self, course: Course) -> None:
        self._course = course
        self._screen = Screen()
        self._results: list[bool] = []

    def start(self, lesson: Lesson | None) -> None:
        with suppress(ImportError):
            import readline  # noqa: F401 - importing it is what gives `input` its arrow keys
        try:
            lesson = lesson or self._choose()
            while lesson is not None:
                lesson = self._offer_next(lesson, self._teach(lesson))
        except EOFError:
            self._screen.say()
        if self._results:
            self._screen.say(f"You predicted {sum(self._results)} of {len(self._results)}.")

    def _choose(self) -> Lesson | None:
        self._screen.contents(self._course)
        while (typed := input("Which lesson? [Enter] the first, [q] quit: ").strip()) != "q":
            if found := self._find(typed or "1"):
                return found
        return None

    def _teach(self, lesson: Lesson) -> Run:
        screen = self._screen
        screen.say()
        screen.lesson(self._course, lesson)
        run = run_lesson(lesson)
        quiz = Quiz(lesson, run.orders)
        guess = self._ask(quiz) if quiz.choices else ""
        screen.output(run)
        if guess:
            mistake = quiz.first_mistake(guess)
            self._results.append(mistake is None)
            screen.verdict(quiz, mistake)
        screen.prose(lesson.explanation)
        return run

    def _ask(self, quiz: Quiz) -> str:
        self._screen.choices(quiz)
        while True:
            try:
                return quiz.parse(input("Your prediction (Enter to skip): "))
            except ValueError as error:
                self._screen.say(str(error), "red")

    def _offer_next(self, lesson: Lesson, run: Run) -> Lesson | None:
        following = self._course.after(lesson)
        onward = "finish" if following is None else "next lesson"
        while True:
            self._screen.say()
            match input(f"[Enter] {onward}, [t] timeline, [l] list, [q] quit: ").strip().lower():
                case "":
                    return following
                case "q":
                    return None
                case "l":
                    return self._choose()
                case "t":
                    self._screen.verbatim(run.orders[0].replay)
                case other:
                    if found := self._find(other):
                        return found

    def _find(self, wanted: str) -> Lesson | None:
        try:
            return self._course.find(wanted)
        except LessonError as error:
            self._screen.say(str(error), "red")
            return None
