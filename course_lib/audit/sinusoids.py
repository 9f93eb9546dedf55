"""`audit_sinusoids`: work out what a sinusoidal positional encoding does, and what is wrong."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from course_lib._checks import check_count
from course_lib._language import N_, _
from course_lib.audit._findings import (
    DEFAULT_MAX_POSITION,
    AngleReport,
    check_sizes,
    examine,
    findings,
)
from course_lib.audit._isolation import undisturbed
from course_lib.audit._signatures import possible_calls
from course_lib.audit._spectrum import endpoint_base
from course_lib.audit._table_checks import TableExamination, TableProbe
from course_lib.device import pick_device
from course_lib.schemes import PositionScheme

MAX_D_MODEL = 2**15


@dataclass(frozen=True, repr=False, kw_only=True)
class SinusoidReport(AngleReport):
    """What `audit_sinusoids` found. The other attributes are as in `RopeReport`.

    Attributes:
        sine_first: whether the sine is the first member of each pair, as in the paper.
        gain: the amplitude of the sinusoids.
        endpoint_base: the base for `sinusoidal_table(..., endpoint=True)`, if that is a rounder
            number than `base`. The last frequency is 1 / endpoint_base, as in Whisper and M2M100.
    """

    sine_first: bool | None = None
    endpoint_base: float | None = None
    _gain_label = N_("Amplitude")

    def _measures(self) -> dict[str, str | None]:
        if self.layout is None:
            return {}
        if self.sine_first:
            return {_("Layout"): _("{layout}, sine first").format(layout=_(self.layout))}
        return {_("Layout"): _("{layout}, cosine first").format(layout=_(self.layout))}

    def _properties(self) -> dict[str, str]:
        rows = super()._properties()
        if self.endpoint_base:
            base = rows[_("Base")]
            rows[_("Base")] = _("{base}, which is {endpoint_base:,.8g} with endpoint=True").format(
                base=base, endpoint_base=self.endpoint_base
            )
        return rows


def audit_sinusoids(
    table: Callable[..., Any] | Tensor | np.ndarray,
    d_model: int,
    *,
    max_position: int | None = None,
    consecutive: bool = False,
    padding_idx: int | None = None,
    device: str | torch.device = "cpu",
) -> SinusoidReport:
    """Report the convention and the faults of a sinusoidal table.

    Either layout, sine or cosine first, any base and a constant amplitude are not faults.

    Args:
        table: a function from int64 positions (T,) to rows (T, D), or a finished table with a row
            for each position from 0. Extra axes of size 1 in a finished table are dropped. Also
            a function of (max_len, d_model), a module that adds its table to x, or a scheme.
        d_model: the width D. If it is odd, one column must be a lone sine, or zeros.
        max_position: every position tried is below this. By default 8,192, or a table's length.
        consecutive, device: as in `audit_rope`.
        padding_idx: a row that may be zeros. One among the first 8 rows, or the last of a finished
            table, is found without this.

    >>> from course_lib import sinusoidal_table
    >>> report = audit_sinusoids(sinusoidal_table(512, 64, layout="half"), 64)
    >>> report.layout, report.sine_first, report.base, report.faults
    ('half', True, 10000.0, [])
    """
    if isinstance(table, Tensor | np.ndarray):
        rows = _rows(table, max_position)
        if padding_idx is None and not rows[-1].any():
            padding_idx = len(rows) - 1
        table, max_position = (lambda positions: rows[positions.cpu()]), max_position or len(rows)
    elif isinstance(table, PositionScheme):
        table = table.embed
    elif not callable(table):
        raise TypeError(
            f"table must be a tensor, an array or a function of positions, not "
            f"{type(table).__name__}."
        )
    limit = DEFAULT_MAX_POSITION if max_position is None else max_position
    d_model, limit = check_sizes("d_model", d_model, limit, MAX_D_MODEL)
    if padding_idx is not None:
        padding_idx = check_count("padding_idx", padding_idx, minimum=0)
    calls, device = possible_calls(table, "table"), pick_device(device)

    with undisturbed(table, device):
        probe = TableProbe(calls, d_model, device, torch.float32)
        make = partial(TableExamination, probe, consecutive=consecutive, padding_idx=padding_idx)
        examination = examine(make, probe, limit)
        examination.results.not_tested.append(_("a match with a model's layout and base"))
        fields = findings(examination, examination.exponent_width)
        if examination.spectrum is not None and fields["base"] and not fields["scaling"]:
            fields["endpoint_base"] = endpoint_base(examination.spectrum, fields["base"])
    subject = _("Sinusoids of width {d_model}, at positions below {limit:,}").format(
        d_model=d_model, limit=examination.max_position
    )
    return SinusoidReport(subject, **examination.convention, **fields)


def _rows(table: Tensor | np.ndarray, max_position: int | None) -> Tensor:
    rows = table.detach().cpu() if isinstance(table, Tensor) else torch.tensor(table.copy())
    if (rows := rows.squeeze()).ndim != 2 or len(rows) < 8:
        raise ValueError(f"table has shape {tuple(table.shape)}. Pass (n, D), with n at least 8.")
    if max_position is not None and not 8 <= check_count("max_position", max_position) <= len(rows):
        raise ValueError(
            f"max_position is {max_position}, but must be from 8 to the table's {len(rows)} rows."
        )
    return rows
