"""What an audit found, laid out for a terminal and for a notebook."""

import re
import textwrap
import traceback
from dataclasses import dataclass, field
from html import escape
from pathlib import Path

import torch

from course_lib._language import ENGLISH, _, language, ngettext

_LIBRARIES = (Path(__file__).parents[1], Path(torch.__file__).parent)
_COLUMNS = 88
# A word, or one letter of a script without spaces, with the punctuation that must stay beside it.
_UNBROKEN = re.compile(r"[（「]*(?:[^\s\u2e80-\uffef]+|\S)[、。）」ー;:]*\s*")


@dataclass(frozen=True)
class Fault:
    """A failed check: its name, what was seen, the usual cause, and `mend`, the fix.

    `name` is always English. The others are in the language in which the audit ran.
    """

    name: str
    evidence: str
    cause: str
    mend: str

    @property
    def label(self) -> str:
        """The name as a reader sees it. A translated name has the English after it in brackets."""
        if (translated := _(self.name)) == self.name:
            return self.name
        return _("{translated} ({english})").format(translated=translated, english=self.name)


@dataclass(frozen=True, repr=False)
class Report:
    """The names of the checks that passed or could not be run, and a fault for each other one.

    `not_tested` says in words what the audit could not test.
    """

    subject: str
    passed: list[str]
    faults: list[Fault]
    skipped: list[str]
    not_tested: list[str] = field(default_factory=list, kw_only=True)

    def _properties(self) -> dict[str, str]:
        """Return, by label, what was measured but is neither right nor wrong."""
        return {}

    def __repr__(self) -> str:
        lines = [self._headline(), *_indented(self._summary())]
        for fault in self.faults:
            lines += [
                "",
                _("FAILED: {fault}").format(fault=fault.label),
                *_indented(_details(fault)),
            ]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        parts = [f"<p><strong>{escape(self._headline())}</strong></p>", _bullets(self._summary())]
        for fault in self.faults:
            heading = _("Failed: {fault}").format(fault=fault.label)
            parts += [f"<p><strong>{escape(heading)}</strong></p>"]
            parts += [_bullets(_details(fault))]
        # The classes keep a $ in an error message from being typeset as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'

    def _headline(self) -> str:
        if self.skipped and not self.faults:
            return _("{subject}: {passed} checks passed, {skipped} not run.").format(
                subject=self.subject, passed=len(self.passed), skipped=len(self.skipped)
            )
        if not self.faults:
            return _("{subject}: all {passed} checks passed.").format(
                subject=self.subject, passed=len(self.passed)
            )
        count = len(self.faults)
        headline = ngettext("{subject}: {count} fault.", "{subject}: {count} faults.", count)
        return headline.format(subject=self.subject, count=count)

    def _summary(self) -> dict[str, str]:
        lists = {
            _("Passed"): [_(name) for name in self.passed],
            _("Not run"): [_(name) for name in self.skipped],
            _("Not tested"): self.not_tested,
        }
        named = {label: "; ".join(names) for label, names in lists.items() if names}
        return named | self._properties()


def describe_error(error: BaseException) -> str:
    """Return an exception as evidence, with the last line of the user's own code that it passed."""
    text = f"{type(error).__name__}: {error}"
    if (frame := _users_frame(error)) is None:
        return text
    if frame.line:
        return _("{text} (in {function}, line {line}: {code})").format(
            text=text, function=frame.name, line=frame.lineno, code=frame.line
        )
    return _("{text} (in {function}, line {line})").format(
        text=text, function=frame.name, line=frame.lineno
    )


def _users_frame(error: BaseException) -> traceback.FrameSummary | None:
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if not any(Path(frame.filename).is_relative_to(folder) for folder in _LIBRARIES):
            return frame
    return None


def _details(fault: Fault) -> dict[str, str]:
    return {_("Seen"): fault.evidence, _("Usual cause"): fault.cause, _("Fix"): fault.mend}


def _indented(rows: dict[str, str]) -> list[str]:
    return [_wrapped(f"{label}: {text}") for label, text in rows.items()]


def _wrapped(text: str) -> str:
    """Return indented lines. textwrap counts letters, and breaks only at spaces and hyphens."""
    if language() == ENGLISH:
        return textwrap.fill(text, _COLUMNS, initial_indent="  ", subsequent_indent="    ")
    from wcwidth import wcswidth

    lines = ["  "]
    for piece in _UNBROKEN.findall(" ".join(text.split())):
        if lines[-1].strip() and wcswidth(lines[-1] + piece.rstrip()) > _COLUMNS:
            lines.append("    ")
        lines[-1] += piece
    return "\n".join(line.rstrip() for line in lines)


def _bullets(rows: dict[str, str]) -> str:
    items = (f"<li><em>{escape(label)}:</em> {escape(text)}</li>" for label, text in rows.items())
    return f"<ul>{''.join(items)}</ul>"
