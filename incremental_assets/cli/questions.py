"""The questions that `init` asks where a sample cannot settle something that matters.

Each question has an option that answers it. Without that option, `Questions.ask` prompts on a terminal, and elsewhere
raises an error that lists the answers as options. An answer is for every table, or as `orders=yes` for one.
"""

import re
import shlex
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from incremental_assets.cli.proposal import printable
from incremental_assets.core.errors import DeclarationError

YES = "yes"
NO = "no"

_FOR_ONE_SUBJECT = re.compile(r"(?P<subject>[a-z][a-z0-9_]*)=(?P<answer>.+)", re.DOTALL)


@dataclass(frozen=True, kw_only=True)
class Question:
    """Something that only the user knows."""

    option: str  # that answers it, such as --key
    subject: str  # the table, or the kind of file, that it is about
    text: str
    choices: Mapping[str, str]  # the likely answers, each with what it means
    is_open: bool = False  # other answers will do too


class Questions:
    """Finds the answers to questions. `given` has the command line's values, by option."""

    def __init__(self, given: Mapping[str, Sequence[str]]) -> None:
        self._answers: dict[tuple[str, str | None], str] = {}  # by option and subject
        self._looked_up: set[tuple[str, str]] = set()
        for option, values in given.items():
            for value in values:
                if match := _FOR_ONE_SUBJECT.fullmatch(value):
                    self._answers[option, match["subject"]] = match["answer"]
                else:
                    self._answers[option, None] = value

    def given(self, option: str, subject: str) -> str | None:
        """Return the answer that the user has given for a subject, if there is one."""
        self._looked_up.add((option, subject))
        return self._answers.get((option, subject), self._answers.get((option, None)))

    def ask(self, question: Question) -> str:
        """Return the answer to a question.

        Raises:
            DeclarationError: If none was given, and there is no terminal to ask on.
        """
        answer = self.given(question.option, question.subject)
        if answer is None and _has_terminal():
            answer = _prompt(question)
        if answer is None:
            raise DeclarationError(_unanswered(question))
        if not question.is_open and answer not in question.choices:
            raise DeclarationError(f"{question.option} takes {' or '.join(question.choices)}, and not {answer!r}.")
        self._answers[question.option, question.subject] = answer
        return answer

    def settle(self, question: Question, evident: str | None) -> str:
        """Return the answer that was given, or else the one that is `evident` from the sample, or else ask."""
        if evident is not None and self.given(question.option, question.subject) is None:
            return evident
        return self.ask(question)

    def check_subjects(self) -> None:
        """Raise if an answer was given for a subject that there is not, since it would be lost."""
        for option, subject in self._answers:
            if subject is None or (option, subject) in self._looked_up:
                continue
            known = sorted(name for asked, name in self._looked_up if asked == option)
            remedy = f"Name one of {', '.join(known)}." if known else "Leave it out."
            raise DeclarationError(f"{option} names {subject}, to which it does not apply. {remedy}")


def bare_answer(value: str) -> str:
    """Return an option's value without the subject that it may start with."""
    match = _FOR_ONE_SUBJECT.fullmatch(value)
    return match["answer"] if match else value


def _has_terminal() -> bool:
    return all(stream is not None and stream.isatty() for stream in (sys.stdin, sys.stdout))


def _prompt(question: Question) -> str | None:
    """Ask on the terminal until the answer will do. Return None if the input ends."""
    numbered = {str(number): answer for number, answer in enumerate(question.choices, 1)}
    print(printable(f"{question.subject}: {question.text}"))
    for line in _listed({f"{number}. {answer}": question.choices[answer] for number, answer in numbered.items()}):
        print(line)
    while True:
        try:
            typed = input("Type a number, or an answer: " if numbered else "Your answer: ").strip()
        except EOFError:
            return None
        if typed in numbered:
            return numbered[typed]
        if typed in question.choices or (typed and question.is_open):
            return typed


def _unanswered(question: Question) -> str:
    """Return a question as an error, with the options that answer it."""

    def as_option(answer: str) -> str:
        return f"{question.option} {shlex.quote(f'{question.subject}={answer}')}"

    options = {as_option(answer): meaning for answer, meaning in question.choices.items()}
    if question.is_open:
        options[as_option("...")] = "an answer of your own"
    heading = printable(f"{question.subject}: {question.text}")
    return "\n".join([heading, "Nothing was written. Run init again with one of:", *_listed(options)])


def _listed(meanings: Mapping[str, str]) -> list[str]:
    """Return a line for each answer, with the meanings under one another."""
    width = max(map(len, meanings), default=0)
    return [printable(f"  {answer:{width}}  {meaning}".rstrip()) for answer, meaning in meanings.items()]
