"""What the audits of RoPE and of sinusoids have in common: their arguments and their report."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from course_lib._checks import check_count
from course_lib._language import N_, _
from course_lib.audit._examination import Examination
from course_lib.audit._probe import Probe
from course_lib.audit._spectrum import read_base
from course_lib.audit.report import Report
from course_lib.schemes._fast.phases import MAX_POSITION

DEFAULT_MAX_POSITION = 8192
_MOST_NUMBERS = 2**22  # in one sequence, for a function that counts from 0
E = TypeVar("E", bound=Examination)


def check_sizes(name: str, width: object, max_position: object, most: int) -> tuple[int, int]:
    """Return the width and max_position, if an audit can take them."""
    width = check_count(name, width, minimum=2)
    max_position = check_count("max_position", max_position, minimum=8)
    if width > most:
        raise ValueError(
            f"{name} is {width}, but an audit takes at most {most}. Use a smaller one."
        )
    if max_position > MAX_POSITION + 1:
        raise ValueError(f"max_position is {max_position}, but an audit goes only as far as 2^31.")
    return width, max_position


def examine(make: Callable[[int], E], probe: Probe, max_position: int) -> E:
    """Run `make(max_position)`. Code that takes no positions is followed as far as it can go."""
    from_zero = probe.call.from_zero
    examination = make(
        min(max_position, _MOST_NUMBERS // probe.width) if from_zero else max_position
    )
    examination.run()
    limit = examination.refused_from or 0
    if from_zero and limit >= 8 and max_position == DEFAULT_MAX_POSITION:
        examination = make(limit)
        examination.notes.append(_("it takes at most {limit:,} tokens").format(limit=limit))
        examination.run()
    if probe.call.sequence_first:
        examination.notes.append(_("x must be (T, B, D), with the sequence first"))
    if probe.call.shape != "(T,)":
        examination.notes.append(_("positions are shaped {shape}").format(shape=probe.call.shape))
    return examination


@dataclass(frozen=True, repr=False, kw_only=True)
class AngleReport(Report):
    """A report on something made of sines and cosines. What could not be measured is None."""

    layout: str | None = None
    base: float | None = None
    scaling: str | None = None
    frequencies: tuple[float, ...] | None = None
    gain: float | None = None
    notes: tuple[str, ...] = ()
    _gain_label = N_("Attention factor")

    def _measures(self) -> dict[str, str | None]:
        return {_("Layout"): self.layout and _(self.layout)}

    def _properties(self) -> dict[str, str]:
        rows = self._measures() | {
            _("Base"): None if self.base is None else f"{self.base:,.8g}".replace("e+0", "e"),
            _("Scaling"): self.scaling,
            _(self._gain_label): None if self.gain in (None, 1) else f"{self.gain:.4g}",
            _("Notes"): "; ".join(self.notes),
        }
        return {label: text for label, text in rows.items() if text}


def findings(examination: Examination, width: int) -> dict[str, Any]:
    """Return the fields of an AngleReport but its subject and layout. Exponents are 2k / width."""
    pairs, spectrum = examination.pairs, examination.spectrum
    fields = vars(examination.results) | {"notes": tuple(examination.notes)}
    if pairs:
        fields["gain"] = 1.0 if abs(pairs.scale - 1) <= pairs.rounding else pairs.scale
    if spectrum is not None:
        fields["base"], fields["scaling"] = read_base(spectrum, width)
        fields["frequencies"] = tuple(spectrum.frequencies.abs().tolist())
    return fields
