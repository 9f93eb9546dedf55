"""`check_scheme`: test a positional encoding against the laws that all of them obey."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch

from course_lib._checks import check_count
from course_lib._language import N_, _
from course_lib.audit._isolation import differentiable
from course_lib.audit._laws import LAWS, one_row_per_offset, runs, shift_invariance
from course_lib.audit._probe import check_dtype, dtype_name
from course_lib.audit._signatures import as_factory
from course_lib.audit._trial import Grid, Trial
from course_lib.audit.report import Fault, Report, describe_error
from course_lib.device import pick_device
from course_lib.models import ModelConfig
from course_lib.models.config import Schemes


@dataclass(frozen=True, repr=False)
class SchemeReport(Report):
    """What `check_scheme` found. `faults` is empty when all is well.

    `shift_invariant` says whether moving all positions by the same amount changes nothing. It is
    None for a scheme that does not run.
    """

    shift_invariant: bool | None = None

    def _properties(self) -> dict[str, str]:
        if self.shift_invariant is None:
            return {}
        return {_("Shift-invariant"): _("yes") if self.shift_invariant else _("no")}


def check_scheme(
    factory: Callable[..., Schemes] | Schemes,
    *,
    device: str | torch.device | None = None,
    dtype: torch.dtype = torch.float32,
    shift_invariant: bool = False,
    config: ModelConfig | None = None,
    length: int = 12,
    grid: Sequence[int] | None = None,
) -> SchemeReport:
    """Try a scheme against the laws that all schemes obey, in a small encoder and decoder.

    The work is done on copies with random parameters, so your scheme and torch's random state stay
    as they were. An exception in the scheme is reported as a fault. A scheme whose `n_axes` is
    above 1 is given positions with that many axes.

    Args:
        factory: what a model takes, such as ``lambda stack: RoPE(stack.head_dim)``, or what
            `compare` takes, such as a class whose arguments are named n_heads or head_dim.
        device: by default, the one that `pick_device` chooses.
        dtype: the models' dtype. Rounding hides small faults in 16 bits, so try float32 first.
        shift_invariant: True makes it a fault if moving all positions together changes anything.
        config: the models' sizes. By default, 2 layers with 4 heads of width 8, or else 16, or
            else the sizes that a finished scheme has as attributes.
        length: tokens a row, at least 8. A table of positions must hold this many.
        grid: the size of each axis, for a scheme made for one window or image, such as (7, 7).

    >>> from course_lib import ALiBi
    >>> report = check_scheme(lambda stack: ALiBi(stack.n_heads))
    >>> report.faults, report.shift_invariant
    ([], True)
    """
    device, length = pick_device(device), check_count("length", length, minimum=8)
    check_dtype(dtype)
    if not isinstance(config, ModelConfig | None):
        raise TypeError(f"config must be a ModelConfig, not {config!r}.")
    grid, laws = _check_grid(grid), list(LAWS)
    laws += [one_row_per_offset] * bool(grid) + [shift_invariance] * shift_invariant
    names = [law.name for law in laws]
    make = as_factory(factory, length)

    with differentiable(device):
        failures = []
        for sizes in [config] if config else _likely_configs(factory):
            try:
                trial = Trial(make, sizes, length, grid, device, dtype)
            except (Exception, SystemExit) as error:
                failures.append(
                    SchemeReport(
                        _("The scheme in {dtype} on {device}").format(
                            dtype=dtype_name(dtype), device=device
                        ),
                        [],
                        [_unbuilt(error)],
                        names,
                    )
                )
                continue
            if grid and len(grid) != trial.n_axes:
                raise ValueError(
                    f"grid is {grid}, but the scheme's n_axes is {trial.n_axes}. Give one size for "
                    "each axis."
                )
            subject = _("{scheme} in {dtype} on {device}").format(
                scheme=trial.name, dtype=dtype_name(dtype), device=device
            )
            if (fault := runs.fault(trial)) is None:
                break
            failures.append(SchemeReport(subject, [], [fault], names[1:]))
        else:  # every other law would only repeat this
            return failures[0]
        found = {law.name: law.fault(trial) for law in dict.fromkeys((*laws[1:], shift_invariance))}
    return SchemeReport(
        subject,
        passed=[name for name in names if found.get(name) is None],
        faults=[fault for name in names if (fault := found.get(name))],
        skipped=[],
        shift_invariant=found[shift_invariance.name] is None,
        not_tested=[
            _("whether the formula is the one you meant"),
            _("other sizes than {length} tokens and {n_heads} heads of width {head_dim}").format(
                length=length, n_heads=sizes.n_heads, head_dim=sizes.head_dim
            ),
        ],
    )


def _check_grid(grid: Sequence[int] | None) -> Grid:
    if grid is None:
        return None
    if not isinstance(grid, Sequence) or not grid:
        raise TypeError(f"grid must hold a size for each axis, such as (7, 7), not {grid!r}.")
    sizes = tuple(check_count("each size in grid", size) for size in grid)
    if math.prod(2 * size - 1 for size in sizes) > 2**20:
        raise ValueError(f"grid is {sizes}, which has over a million offsets. Use a smaller one.")
    return sizes


def _likely_configs(factory: object) -> list[ModelConfig]:
    """Return the sizes to try: the default ones, those of `compare`, and a finished scheme's."""
    own = {
        name: n for name, n in getattr(factory, "__dict__", {}).items() if type(n) is int and n > 0
    }
    heads = own.get("n_heads", own.get("num_heads", 4))
    width = own.get("head_dim", own.get("d_model", 0) // heads or 8)
    sizes = dict.fromkeys([(4, 8), (4, 16), (heads, width)])
    return [ModelConfig(vocab_size=32, d_model=n * each, n_heads=n) for n, each in sizes]


def _unbuilt(error: BaseException) -> Fault:
    return Fault(
        N_("can be made and copied"),
        describe_error(error),
        cause=_(
            "The factory raises or returns no scheme, or the scheme holds something that "
            "copy.deepcopy refuses, such as a tensor computed from a parameter."
        ),
        mend=_(
            "Pass a function such as `lambda stack: MyScheme(stack.n_heads)`, call "
            "super().__init__() first, and compute from parameters inside the hooks."
        ),
    )
