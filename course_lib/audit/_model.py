"""The RoPE that a model's config describes, and how a measured one differs from it."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from course_lib._language import _
from course_lib.audit._pairs import Pairs
from course_lib.audit._spectrum import Spectrum, read_base
from course_lib.schemes import MultimodalRoPE, RoPE
from course_lib.schemes._hf_config import ConfigSource
from course_lib.schemes._hf_config.arguments import whole_head_arguments
from course_lib.schemes.angles import split_pairs


class ModelRope:
    """What a model does to a head of width `head_dim`.

    In latent attention that is a whole head, or its rotated part. `multimodal` is the model's
    M-RoPE, if its config has sections.
    """

    def __init__(self, config: ConfigSource, head_dim: int, **options: Any) -> None:
        part = RoPE.from_config(config, **options)
        whole = RoPE(**whole_head_arguments(config, **options))
        by_width = {rope.head_dim: rope for rope in (part, whole)}
        if head_dim not in by_width:
            raise ValueError(
                f"head_dim is {head_dim}, but this model's is {' or '.join(map(str, by_width))}. "
                "Audit with the model's."
            )
        self.rope, self.multimodal, self.not_tested = by_width[head_dim], None, []
        try:
            self.multimodal = MultimodalRoPE.from_config(config, **options)
        except (TypeError, ValueError) as error:
            if "no mrope_section" not in str(error):
                self.not_tested = [_("images and video ({error})").format(error=error)]

    def differences(self, pairs: Pairs, spectrum: Spectrum) -> Iterator[str]:
        """Yield a sentence for each way in which a measured RoPE differs from the model's."""
        model = self.rope
        moving = model.frequencies != 0
        wanted = model.frequencies[moving]
        dimensions = model.rotary_start + torch.arange(model.rotary_dim)
        first, second = (part[moving] for part in split_pairs(dimensions, model.layout))
        layout, start, width = pairs.arrangement()
        if not (torch.equal(pairs.first, first) and torch.equal(pairs.second, second)):
            if layout != model.layout:
                yield _("The layout is {found}, and the model's is {due}.").format(
                    found=_(layout), due=_(model.layout)
                )
            if start != (due := model.rotary_start):
                yield _("Rotation begins at dimension {start}, and the model's at {due}.").format(
                    start=start, due=due
                )
            if len(pairs) != len(wanted):
                yield _("It rotates {found} dimensions, and the model {due}.").format(
                    found=2 * len(pairs), due=2 * len(wanted)
                )
            elif layout == model.layout and width != model.rotary_dim:
                yield _("The rotary width is {width}, and the model's is {due}.").format(
                    width=width, due=model.rotary_dim
                )
        if spectrum.direction not in ("anticlockwise", None):
            yield _("The direction is {direction}, and the model's is anticlockwise.").format(
                direction=_(spectrum.direction)
            )

        if (
            len(pairs) == len(wanted)
            and not (agree := spectrum.as_intended().agrees_with(wanted)).all()
        ):
            base, speeds = read_base(spectrum, width)[0], spectrum.frequencies.abs()
            if base is not None and abs(base / model.base - 1) > 1e-3 and width == model.rotary_dim:
                yield _("The base is {base:,.8g}, and the model's is {due:,.8g}.").format(
                    base=base, due=model.base
                )
            k = int(((speeds / wanted).log().abs() * ~agree).argmax())
            yield (
                _(
                    "The frequencies of {count} of {total} pairs differ: pair {k} has "
                    "{found:.5g}, and the model's has {due:.5g}."
                ).format(
                    count=int((~agree).sum()),
                    total=len(wanted),
                    k=k,
                    found=speeds[k],
                    due=wanted[k],
                )
            )
        if abs(pairs.scale / model.gain - 1) > pairs.tolerance:
            yield _("The attention factor is {found:.4g}, and the model's is {due:.4g}.").format(
                found=pairs.scale, due=model.gain
            )
        unrotated = pairs.rest.index_fill(0, dimensions, 0)
        if ((unrotated != 0) & ((unrotated - 1).abs() > pairs.tolerance)).any():
            yield _(
                "The unrotated dimensions get the attention factor too, and the model's do not."
            )


def wrong_sections(misses: Tensor, pair_axes: Tensor, tolerance: float) -> str | None:
    """Return evidence, given how far each pair is from following each axis: (axes, pairs)."""
    wrong = (misses.gather(0, pair_axes[None])[0] > tolerance).nonzero().flatten().tolist()
    if not wrong:
        return None
    miss, axis = misses[:, (k := wrong[0])].min(dim=0)
    if miss <= tolerance:
        return _(
            "{count} of {total} pairs follow the wrong axis of the position: pair {k} "
            "follows axis {axis}, and the model's follows axis {due}."
        ).format(count=len(wrong), total=len(pair_axes), k=k, axis=axis, due=pair_axes[k])
    return _(
        "{count} of {total} pairs follow the wrong axis of the position: pair {k} follows "
        "no single axis, and the model's follows axis {due}."
    ).format(count=len(wrong), total=len(pair_axes), k=k, due=pair_axes[k])
