"""Call someone's function safely: on copies, quietly, and with any failure made into a fault."""

import textwrap
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from torch import Tensor

from course_lib._language import _
from course_lib.audit._pairs import COARSE
from course_lib.audit._signatures import CallForm, needs_wrapper
from course_lib.audit.diagnoses import KEYS_DIFFER, RAISES, UNUSABLE, Diagnosis
from course_lib.audit.report import describe_error


class Broken(Exception):
    """A call gave no usable result. `refused` says that it raised, or returned another shape."""

    def __init__(
        self, diagnosis: Diagnosis, evidence: str, positions: Tensor, refused: bool = False
    ) -> None:
        super().__init__(evidence)
        self.diagnosis, self.evidence = diagnosis, evidence
        self.positions, self.refused = positions, refused


class Probe:
    """Any function as fn(x, positions), with float64 CPU tensors on the outside.

    Attributes:
        call: the way to call the function.
        modified: evidence, once a call has changed one of its arguments.
        epsilon: that of the dtype which the last call returned.
        order: if set, the order in which to read the result's last axis.
    """

    trial_sizes: tuple[int, ...] = (1, 5)  # with T = 7, so that no axis can pass for another

    def __init__(
        self, calls: list[CallForm], width: int, device: torch.device, dtype: torch.dtype
    ) -> None:
        self.width, self.device, self.dtype = width, device, dtype
        self.modified: str | None = None
        self.epsilon = 0.0
        self.order: Tensor | None = None
        self.call = calls[0] if len(calls) == 1 else max(calls, key=self._fit)
        self.modified = None

    def _fit(self, call: CallForm) -> int:
        """Score a way to call: 1 if it runs, 2 if tokens differ, 3 if it follows the positions."""
        self.call, positions = call, torch.arange(6 if self.width == 7 else 7)
        x = self.vectors(1).expand(*self.trial_sizes, len(positions), -1).to(self.dtype)
        score = 0
        with suppress(Broken):
            result = self.result(x, positions)
            score = 2 if result.diff(dim=-2).any() else 1
            if score == 2 and not call.from_zero:
                score += gap(self.result(x[..., 3:, :], positions[3:]), result[..., 3:, :]) < COARSE
        return score

    def __call__(self, x: Tensor, positions: Tensor, dtype: torch.dtype | None = None) -> Tensor:
        result = self.result(x.to(dtype or self.dtype), positions)
        return result if self.order is None else result[..., self.order]

    def result(self, x: Tensor, positions: Tensor) -> Tensor:
        """Return the result for copies of x and positions, if it is finite and has x's shape."""
        wanted: Tensor | slice = slice(None)
        if self.call.from_zero:  # a token gets its position by standing that far into the input
            wanted, positions = positions, torch.arange(int(positions.max()) + 1)
            whole = x.new_zeros(*x.shape[:-2], len(positions), self.width)
            x = whole.index_copy_(-2, wanted, x)
        arguments = self.call.arguments(x, positions)
        copies = {
            name: value.to(self.device, copy=True, memory_format=torch.contiguous_format)
            for name, value in arguments.items()
            if isinstance(value, Tensor)
        }
        situation = _("At {positions}").format(positions=span(positions))
        if name := self.call.roles.get("x"):
            situation = _("At {positions}, with x in {dtype} shaped {shape}").format(
                positions=span(positions),
                dtype=dtype_name(x.dtype),
                shape=tuple(copies[name].shape),
            )
        try:
            returned = self.call(arguments | copies)
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # sys.exit() is a finding too
            raised = textwrap.shorten(describe_error(error), 600)
            raise Broken(
                RAISES,
                _("{situation}, it raised {raised}").format(situation=situation, raised=raised),
                positions,
                True,
            ) from None
        for name, copy in copies.items():
            if self.modified is None and not torch.equal(copy.cpu(), arguments[name]):
                self.modified = _("{situation}, the call changed its argument {name}.").format(
                    situation=situation, name=name
                )

        results = []
        for result in self._parts(returned):
            if evidence := _complaint(situation, result, self._shape(x)):
                refused = isinstance(result, Tensor) and result.shape != self._shape(x)
                raise Broken(UNUSABLE, evidence, positions, refused)
            self.epsilon = torch.finfo(result.dtype).eps
            result = result.detach().cpu()[..., wanted, :]
            results.append(result.to(torch.float64, copy=True))  # fn may use its buffer again
        if len(results) == 2 and (off := gap(-results[1], results[0])) > max(
            4 * self.epsilon, 2e-4
        ):
            evidence = _(
                "{situation}, the query's and the key's rotations differ by {off:.2g}."
            ).format(situation=situation, off=off)
            raise Broken(KEYS_DIFFER, evidence, positions)
        return results[0]

    def _shape(self, x: Tensor) -> tuple[int, ...]:
        return tuple(x.shape)

    def _parts(self, returned: object) -> list[Any]:
        """Return the rotated x, or the rotated query and key."""
        pair = returned if isinstance(returned, tuple | list) and len(returned) == 2 else ()
        if pair and all(isinstance(part, Tensor) and part.ndim < 4 for part in pair):
            raise needs_wrapper("It returns two tables, such as cos and sin, and not x", "rope")
        if "k" not in self.call.roles:
            return [as_tensor(returned)]
        if isinstance(returned, Tensor):
            raise needs_wrapper("It takes a query and a key, but returns one tensor", "rope")
        return [as_tensor(part) for part in pair or [returned]]

    def matrices(self, positions: Tensor) -> Tensor:
        """Return, for each position, the matrix whose column d is the result for unit vector d."""
        basis = torch.eye(self.width, dtype=torch.float64)[:, None, None]
        return self(basis.expand(-1, 1, len(positions), -1), positions)[:, 0].permute(1, 2, 0)

    def vectors(self, *sizes: int) -> Tensor:
        """Return (*sizes, width) numbers of size 0.5 to 1, exact in every dtype. Never varies."""
        generator = torch.Generator().manual_seed(0)
        whole = torch.randint(-32, 32, (*sizes, self.width), generator=generator).double()
        return (whole + torch.where(whole < 0, -32, 32)) / 64


def as_tensor(result: object) -> Any:
    """Return a NumPy array of floats as a tensor, and anything else as it is."""
    is_array = isinstance(result, np.ndarray) and result.dtype.kind == "f"
    return torch.from_numpy(np.array(result, order="C")) if is_array else result


def _complaint(situation: str, result: object, shape: tuple[int, ...]) -> str | None:
    if result is None:
        return _(
            "{situation}, it returned None, not a floating-point tensor shaped {shape}."
        ).format(situation=situation, shape=shape)
    if not isinstance(result, Tensor):
        return _(
            "{situation}, it returned a value of type {type}, not a floating-point tensor "
            "shaped {shape}."
        ).format(situation=situation, type=type(result).__name__, shape=shape)
    if result.shape != shape:
        return _("{situation}, it returned shape {found}, not {shape}.").format(
            situation=situation, found=tuple(result.shape), shape=shape
        )
    if not result.is_floating_point():
        return _("{situation}, it returned {dtype}, not floating-point numbers.").format(
            situation=situation, dtype=dtype_name(result.dtype)
        )
    if not result.isfinite().all():
        return _("{situation}, it returned NaN or infinity.").format(situation=situation)
    return None


def span(positions: Tensor) -> str:
    """Name some positions in a few words.

    >>> span(torch.arange(1000, 1008)), span(torch.tensor([3, 0]))
    ('positions 1,000 to 1,007', 'positions [3, 0]')
    """
    if positions.ndim == 2:
        return _("positions with {count} axes").format(count=positions.shape[1])
    if len(positions) == 1:
        return _("position {position:,}").format(position=int(positions))
    if (positions.diff() == 1).all():
        return _("positions {first:,} to {last:,}").format(
            first=int(positions[0]), last=int(positions[-1])
        )
    return _("positions {positions}").format(positions=positions.tolist())


def check_dtype(dtype: torch.dtype) -> None:
    dtypes = (torch.float32, torch.float64, torch.bfloat16, torch.float16)
    if dtype not in dtypes:
        raise ValueError(f"dtype is {dtype!r}. Use one of: {', '.join(map(str, dtypes))}.")


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def gap(found: Tensor, expected: Tensor) -> float:
    """Return the largest difference, as a share of the largest expected number."""
    return float((found - expected).abs().max() / expected.abs().max().clamp(min=1e-30))
