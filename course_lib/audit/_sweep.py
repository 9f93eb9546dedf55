"""Follow a rotation out to the last position, and say what goes wrong on the way, if anything."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from course_lib._language import _
from course_lib.audit import diagnoses
from course_lib.audit._pairs import Pairs
from course_lib.audit._probe import Probe, dtype_name
from course_lib.audit._spectrum import FLOAT32_ERROR, Spectrum, follow
from course_lib.audit.report import Fault


def first_bad(good: int, bad: int, is_bad: Callable[[int], bool]) -> int:
    """Return a position after `good`, and at most `bad`, at which good changes to bad.

    >>> first_bad(0, 8191, lambda position: position >= 2048)
    2048
    """
    while bad - good > 1:
        middle = (good + bad) // 2
        good, bad = (good, middle) if is_bad(middle) else (middle, bad)
    return bad


def sample_runs(max_position: int) -> list[Tensor]:
    """Return runs of positions: round each power of two, evenly spread, and at both ends.

    >>> [(int(run[0]), int(run[-1])) for run in sample_runs(8192)[:4]]
    [(0, 19), (28, 35), (60, 67), (124, 131)]
    """
    centres = [2**power for power in range(max_position.bit_length())]
    centres += [max_position * step // 13 for step in range(1, 13)]
    chosen = torch.tensor([*centres, max_position - 4])[:, None] + torch.arange(-4, 4)
    positions = chosen[(chosen >= 0) & (chosen < max_position)].unique()
    return list(positions.tensor_split((positions.diff() > 1).nonzero().flatten() + 1))


class Sweep:
    """The phasors at the positions of `sample_runs`, for input in one dtype."""

    def __init__(
        self, probe: Probe, pairs: Pairs, max_position: int, dtype: torch.dtype | None = None
    ) -> None:
        self.probe, self.pairs, self.dtype = probe, pairs, dtype
        runs = sample_runs(max_position)
        measured = [self.measure(run) for run in runs]
        self.positions = torch.cat(runs)
        self.phasors, self.distortion = (torch.cat(part) for part in zip(*measured, strict=True))

    def measure(self, positions: Tensor) -> tuple[Tensor, Tensor]:
        """Return the phasors (T, pairs), and how far each position is from any rotation (T,)."""
        x = self.probe.vectors(2, 1, len(positions))
        x[0, ..., self.pairs.first], x[0, ..., self.pairs.second] = 1.0, 0.0
        result = self.probe(x, positions, self.dtype)
        phasors = self.pairs.of(result[0, 0])
        ideal = self.pairs.rotate(x, self.pairs.scale * phasors.sgn())
        stretch = (phasors.abs() - self.pairs.scale).abs().amax(dim=1)
        off = stretch.maximum((result - ideal).abs().amax(dim=(0, 1, 3)))
        return phasors, off / self.pairs.scale

    def distorted(self) -> str | None:
        """Return evidence if some position is no rotation."""
        bad = self.distortion > 2 * self.pairs.tolerance + FLOAT32_ERROR * self.positions
        if not bad.any():
            return None
        worst = int((self.distortion * bad).argmax())
        return _(
            "Lengths change by position {first:,}. At position {worst:,}, numbers of size "
            "1 are off by {off:.2g}."
        ).format(
            first=int(self.positions[bad][0]),
            worst=int(self.positions[worst]),
            off=self.distortion[worst],
        )

    def spectrum(self) -> Spectrum | Fault:
        """Return the frequencies that hold at every position, or why there are none."""
        spectrum, row = follow(self.positions, self.phasors, self.pairs)
        if row is None:
            return spectrum
        before = follow(self.positions[:row], self.phasors[:row], self.pairs)[0]

        def misfits(position: int) -> bool:
            at = torch.tensor([position])
            allowance = before.allowance(at, self.pairs.tolerance)
            return bool((before.misses(at, self.measure(at)[0]) > allowance).any())

        start = first_bad(int(self.positions[row - 1]), int(self.positions[row]), misfits)
        phasor, last = self.measure(torch.tensor([start]))[0], int(self.positions[-1])
        if start < last and (self.phasors[row:] == phasor).all():
            return diagnoses.CLAMPED.seen(
                _("From position {start:,} to {last:,}, the angles stay the same.").format(
                    start=start, last=last
                )
            )
        if merged := self.merged():
            return merged
        if start > 1 and (phasor == self.phasors[0]).all():
            return diagnoses.WRAPPED.seen(
                _("Position {start:,} gets the angles of position 0.").format(start=start)
            )
        if start in (2**7, 2**15) and self._is_due(phasor, before, -start):
            return diagnoses.WRAPPED.seen(
                _("Position {start:,} gets the angles of {other:,}.").format(
                    start=start, other=-start
                )
            )

        misses = spectrum.misses(self.positions, self.phasors)
        within_16_bits = misses <= self.pairs.tolerance + spectrum.angles(self.positions).abs() / 64
        if within_16_bits.all() and spectrum.rounded_to():
            return diagnoses.DRIFT.seen(self._drift(misses))
        off = float(before.misses(torch.tensor([start]), phasor).max())
        return diagnoses.ABSOLUTE.seen(
            _(
                "The offset from position {before:,} to {start:,} does not rotate like the "
                "offset from 0 to 1: an angle is off by {off:.2g} radians."
            ).format(before=start - 1, start=start, off=off)
        )

    def _is_due(self, phasor: Tensor, spectrum: Spectrum, position: int) -> bool:
        at = torch.tensor([position])
        return bool((spectrum.misses(at, phasor) <= spectrum.allowance(-at, 0.02)).all())

    def merged(self) -> Fault | None:
        """Return a fault if the fastest pair does not move from some position to the next."""
        steps = self.phasors.diff(dim=0).abs()
        fastest = int(steps[:4].sum(dim=0).argmax())
        same = (self.positions.diff() == 1) & (steps[:, fastest] == 0)
        if not same.any():
            return None
        position = int(self.positions[:-1][same][0])
        if self.dtype is None:
            evidence = _(
                "The fastest pair gets the same angle at positions {position:,} and {next:,}."
            ).format(position=position, next=position + 1)
        else:
            evidence = _(
                "With x in {dtype}, the fastest pair gets the same angle at positions "
                "{position:,} and {next:,}."
            ).format(dtype=dtype_name(self.dtype), position=position, next=position + 1)
        return diagnoses.MERGED.seen(evidence)

    def unlike(self, exact: "Sweep", tolerance: float) -> Fault | None:
        """Return a fault if the phasors are further from `exact`'s than `tolerance`."""
        if (self.phasors - exact.phasors).abs().max() <= tolerance * self.pairs.scale:
            return None
        misses = (self.phasors * exact.phasors.conj()).angle().abs()
        return self.merged() or diagnoses.DRIFT.seen(self._drift(misses))

    def _drift(self, misses: Tensor) -> str:
        row, pair = divmod(int(misses.argmax()), misses.shape[1])
        miss = float(misses[row, pair])
        if self.dtype is None:
            return _(
                "The angle of pair {pair} is off by {miss:.2g} radians ({degrees:.1f} "
                "degrees) at position {position:,}."
            ).format(
                pair=pair, miss=miss, degrees=math.degrees(miss), position=int(self.positions[row])
            )
        return _(
            "With x in {dtype}, the angle of pair {pair} is off by {miss:.2g} radians "
            "({degrees:.1f} degrees) at position {position:,}."
        ).format(
            dtype=dtype_name(self.dtype),
            pair=pair,
            miss=miss,
            degrees=math.degrees(miss),
            position=int(self.positions[row]),
        )
