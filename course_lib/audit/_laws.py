"""The laws that every positional encoding obeys.

A law is a function that yields evidence against a scheme, and nothing if the scheme obeys it.
Wherever two runs must agree, so must their gradients.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise, product
from typing import Any

import torch
from torch import Tensor

from course_lib._checks import has_axes
from course_lib._language import N_, _
from course_lib.attention import KVCache, attend
from course_lib.audit._trial import Trial
from course_lib.audit.report import Fault, describe_error
from course_lib.models.stack import Stack
from course_lib.schemes import offsets_between

Evidence = Iterator[str]


@dataclass(frozen=True)
class Law:
    """A law, with the usual cause of breaking it, and `mend`, the fix."""

    name: str
    evidence: Callable[[Trial], Evidence]
    cause: str
    mend: str

    def fault(self, trial: Trial) -> Fault | None:
        """Return the first evidence against the scheme, if there is any. An exception counts."""
        try:
            seen = next(self.evidence(trial), None)
        except (Exception, SystemExit) as error:
            seen = describe_error(error)
        return None if seen is None else Fault(self.name, seen, _(self.cause), _(self.mend))


def _law(name: str, cause: str, fix: str) -> Callable[[Callable[[Trial], Evidence]], Law]:
    return lambda evidence: Law(name, evidence, cause, fix)


def _read(
    model: Stack, tokens: Tensor, keep: Tensor | slice = slice(None), **options: Any
) -> Tensor:
    """Return the vectors of the tokens that `keep` picks, one after another: (N, D)."""
    vectors = model.contextual_vectors(tokens, **options)
    return vectors[keep] if isinstance(keep, Tensor) else vectors[:, keep].flatten(0, 1)


def _read_each(model: Stack, texts: list[Tensor]) -> Tensor:
    return torch.cat([_read(model, text[None]) for text in texts])


@_law(
    N_("runs"),
    cause=N_(
        "A hook has a mistake in it, or the scheme was made for other sizes than the model's."
    ),
    fix=N_(
        "Take the sizes from the factory's argument, as in `lambda stack: RoPE(stack.head_dim)`, "
        "or pass config=ModelConfig(...). For a window or an image of fixed size, pass its grid. "
        "Make new tensors on the device of the hook's input."
    ),
)
def runs(trial: Trial) -> Evidence:
    for kind in trial.kinds:
        if not trial.run(kind, partial(_read, tokens=trial.tokens(3))).output.isfinite().all():
            yield _("In {model}, plain text gives outputs that are NaN or infinite.").format(
                model=_(kind)
            )


@_law(
    N_("cached = full"),
    cause=N_(
        "Positions are counted from the input's length, so each new token is put at position 0; or "
        "the result depends on how many tokens there are."
    ),
    fix=N_("Use the positions that the hook is given, never torch.arange or a length."),
)
def cached_equals_full(trial: Trial) -> Evidence:
    tokens, end = trial.tokens(3), trial.length

    def in_steps(model: Stack) -> Tensor:
        cache, steps = KVCache(), pairwise((0, 3, 4, end - 1, end))
        pieces = [model.contextual_vectors(tokens[:, a:b], cache=cache) for a, b in steps]
        return torch.cat(pieces, dim=1).flatten(0, 1)

    full = trial.run("a decoder", partial(_read, tokens=tokens))
    yield from trial.differences(
        _("Read in steps with a cache"), trial.run("a decoder", in_steps), full
    )


@_law(
    N_("padded = alone"),
    cause=N_("Slots are taken for positions, or positions shaped (B, T) are treated as (T,)."),
    fix=N_(
        "Use the positions that the hook is given. If they are (B, T), add an axis for the heads."
    ),
)
def padded_equals_alone(trial: Trial) -> Evidence:
    lengths = [trial.length // 2, trial.length, trial.length - 2]
    texts = [row[:length] for row, length in zip(trial.tokens(3), lengths, strict=True)]
    right = trial.slots() < torch.tensor(lengths, device=trial.device)[:, None]
    holes = right[:, trial.slots() // 2 + trial.slots() % 2 * ((trial.length + 1) // 2)]
    masks = {
        N_("In {model} with padding on the left"): right.flip(1),
        N_("In {model} with padding on the right"): right,
        N_("In {model} with padding between the tokens"): holes,
    }
    for kind in trial.kinds:
        alone = trial.run(kind, partial(_read_each, texts=texts))
        for situation, mask in masks.items():
            tokens = trial.tokens(3, seed=1).masked_scatter(mask, torch.cat(texts))
            padded = trial.run(kind, partial(_read, tokens=tokens, keep=mask, key_mask=mask))
            yield from trial.differences(_(situation).format(model=_(kind)), padded, alone)


@_law(
    N_("packed = separate"),
    cause=N_("Positions are assumed to rise along the row, but they restart with each document."),
    fix=N_("Treat each token by its own position, not by the row's first or last."),
)
def packed_equals_separate(trial: Trial) -> Evidence:
    tokens, slots = trial.tokens(2), trial.slots()
    documents = torch.stack(((slots >= 3).long() + (slots >= 4), (slots < 5).long()))
    texts = [*tokens[0].tensor_split([3, 4]), *tokens[1].tensor_split([5])]
    for kind in trial.kinds:
        packed = trial.run(kind, partial(_read, tokens=tokens, documents=documents))
        separate = trial.run(kind, partial(_read_each, texts=texts))
        yield from trial.differences(
            _("In {model} with several documents a row").format(model=_(kind)), packed, separate
        )


@_law(
    N_("no look-ahead"),
    cause=N_(
        "A hook mixes tokens, as a mean or a convolution along T does, where no mask applies."
    ),
    fix=N_("Let embed and rotate treat each token alone, and let mix use only the given weights."),
)
def no_look_ahead(trial: Trial) -> Evidence:
    tokens, half = trial.tokens(3), trial.length // 2
    changed = torch.where(trial.slots() < half, tokens, (tokens + 1) % trial.config.vocab_size)
    before = trial.run("a decoder", partial(_read, tokens=tokens, keep=slice(half)))
    after = trial.run("a decoder", partial(_read, tokens=changed, keep=slice(half)))
    yield from trial.differences(_("In a decoder, when only later tokens change"), after, before)


@_law(
    N_("independent of batch neighbours"),
    cause=N_(
        "Position runs along the batch axis, one row's positions serve all rows, or a maximum or a "
        "mean is taken over the whole batch."
    ),
    fix=N_("Check the axes: x is (B, T, D) or (B, H, T, Dh), and positions are (T,) or (B, T)."),
)
def independent_of_neighbours(trial: Trial) -> Evidence:
    tokens, slots = trial.tokens(3), trial.slots()
    positions = torch.stack((slots, slots // 2, slots.roll(3)))

    def row_by_row(model: Stack) -> Tensor:
        return torch.cat([_read(model, tokens[b, None], positions=positions[b]) for b in range(3)])

    for kind in trial.kinds:
        together = trial.run(kind, partial(_read, tokens=tokens, positions=positions))
        situation = _("In {model} whose rows have different positions").format(model=_(kind))
        yield from trial.differences(situation, together, trial.run(kind, row_by_row))


@_law(
    N_("independent of earlier calls"),
    cause=N_("The scheme keeps a table or a counter from one call to the next."),
    fix=N_("Compute everything from the hook's arguments, and set no attribute inside a hook."),
)
def independent_of_earlier_calls(trial: Trial) -> Evidence:
    tokens, other = trial.tokens(3)[:, :-2], trial.tokens(3, seed=1)

    def after_other_work(model: Stack) -> Tensor:
        with torch.inference_mode():
            _read(model, other[:, :-2], positions=trial.slots()[2:].flip(0))
        _read(model, other)
        _read(model, other[:1, :3])
        return _read(model, tokens)

    for kind in trial.kinds:
        fresh = trial.run(kind, partial(_read, tokens=tokens))
        used = trial.run(kind, after_other_work)
        yield from trial.differences(
            _("In {model} that has read other text before").format(model=_(kind)), used, fresh
        )


@_law(
    N_("inputs unmodified"),
    cause=N_("A hook works in place, with += or by assigning to a slice."),
    fix=N_("Return a new tensor: write x = x + p, not x += p."),
)
def inputs_unmodified(trial: Trial) -> Evidence:
    c, length = trial.config, trial.length
    heads = trial.noise(2, c.n_heads, length, c.head_dim)
    weights = trial.noise(2, c.n_heads, length, length).softmax(dim=-1)
    for kind in trial.kinds:
        for scheme in dict.fromkeys(trial.model(kind).schemes):
            positions = trial.positions(kind) if scheme.n_axes == trial.n_axes else trial.slots()
            both = {"q_positions": positions, "k_positions": positions}
            calls = {
                "embed": {"x": trial.noise(2, length, c.d_model), "positions": positions},
                "rotate": {"x": heads, "positions": positions},
                "offset_bias": {"offsets": offsets_between(positions, positions)},
                "scores": {"q": heads, "k": heads, **both},
                "mix": {"weights": weights, "v": heads, **both},
            }
            for hook, arguments in calls.items():
                given = {name: value.clone() for name, value in arguments.items()}
                getattr(scheme, hook)(*given.values())
                for name, value in arguments.items():
                    if not torch.equal(given[name], value):
                        yield _("{scheme}.{hook} changed its argument {name}.").format(
                            scheme=type(scheme).__name__, hook=hook, name=name
                        )


@_law(
    N_("fused = plain"),
    cause=N_(
        "offset_bias looks at the shape of its input, or at other offsets than its own. The fused "
        "path asks for each offset once, in a flat list."
    ),
    fix=N_("Make each bias a function of its own offset, for offsets of any shape."),
)
def fused_equals_plain(trial: Trial) -> Evidence:
    def attend_in_each_layer(model: Stack, first: int, **options: Any) -> Tensor:
        x, outputs = model.embedding(trial.tokens(3)), []
        for layer in (block.attention for block in model.blocks):
            q, k, v = (
                project(x).unflatten(-1, (-1, layer.head_dim)).transpose(1, 2)
                for project in (layer.query, layer.key, layer.value)
            )
            q, causal = q[:, :, first:], model.causal
            outputs.append(attend(q, k, v, layer.scheme, causal=causal, **options))
        return torch.stack(outputs)

    padding = trial.slots() >= trial.slots()[:3, None]
    cases = {
        N_("In {model}'s fused attention with plain text"): (0, None),
        N_("In {model}'s fused attention with fewer queries than keys"): (5, None),
        N_("In {model}'s fused attention with padding"): (0, padding),
    }
    for kind in trial.kinds:
        for case, (first, mask) in cases.items():
            positions = trial.positions(kind, mask)
            given = positions if has_axes(positions) or trial.grid else None
            compute = partial(attend_in_each_layer, first=first, key_mask=mask, k_positions=given)
            fused, plain = (trial.run(kind, partial(compute, fused=f)) for f in (True, False))
            yield from trial.differences(_(case).format(model=_(kind)), fused, plain)


@_law(
    N_("every parameter learns"),
    cause=N_(
        "A parameter is unused or detached, or it goes under a root or a logarithm of 0, whose NaN "
        "gradient even torch.where lets through."
    ),
    fix=N_(
        "Use each parameter in a hook without .detach(), .data or .item(), and clamp the input of "
        "a root or a logarithm."
    ),
)
def every_parameter_learns(trial: Trial) -> Evidence:
    padding = trial.slots() >= trial.slots()[:3, None]
    for kind in trial.kinds:
        for mask in (None, padding):
            run = trial.run(kind, partial(_read, tokens=trial.tokens(3), key_mask=mask))
            for name, gradient in run.gradients.items():
                if gradient is None:
                    yield _("In {model}, {name} gets no gradient.").format(model=_(kind), name=name)
                elif not gradient.isfinite().all():
                    yield _("In {model}, the gradient of {name} is NaN or infinite.").format(
                        model=_(kind), name=name
                    )


@_law(
    N_("empty sequences"),
    cause=N_("A hook takes .max() or the first of no positions, or reshapes with -1."),
    fix=N_("Work element by element, and give reshape its sizes (or use flatten and unflatten)."),
)
def empty_sequences(trial: Trial) -> Evidence:
    for kind in trial.kinds:
        for tokens in (trial.tokens(3)[:, :0], trial.tokens(0)):
            run = trial.run(kind, partial(_read, tokens=tokens))
            if any(gradient is not None and gradient.any() for gradient in run.gradients.values()):
                yield _("In {model}, tokens shaped {shape} give gradients other than 0.").format(
                    model=_(kind), shape=tuple(tokens.shape)
                )


@_law(
    N_("shift invariance"),
    cause=N_("Something depends on a position itself, and not only on differences of positions."),
    fix=N_(
        "Work from offsets, or rotate queries and keys by angles proportional to their positions."
    ),
)
def shift_invariance(trial: Trial) -> Evidence:
    read = partial(_read, tokens=trial.tokens(3))
    for kind in trial.kinds:
        unmoved = trial.run(kind, read)
        positions, units = trial.positions(kind), torch.tensor([1], device=trial.device)
        if has_axes(positions):  # each axis alone, or a scheme could use their differences
            units = torch.eye(positions.shape[2], dtype=torch.int64, device=trial.device)
        for shift, (axis, unit) in product((3, 100), enumerate(units)):
            moved = trial.run(kind, partial(read, shift=shift * unit))
            if has_axes(positions):
                situation = _("In {model} with all positions {shift} later on axis {axis}").format(
                    model=_(kind), shift=shift, axis=axis
                )
            else:
                situation = _("In {model} with all positions {shift} later").format(
                    model=_(kind), shift=shift
                )
            yield from trial.differences(situation, moved, unmoved)


@_law(
    N_("one row per offset"),
    cause=N_(
        "An axis of the offset is multiplied by the wrong stride, or the axes are just added."
    ),
    fix=N_(
        "Add size - 1 to each axis of the offset. Then multiply it by the product of 2 * size - 1 "
        "over all later axes, and sum."
    ),
)
def one_row_per_offset(trial: Trial) -> Evidence:
    """Every offset on the grid has a bias, and a table with a row for each uses all its rows."""
    steps = [torch.arange(1 - size, size, device=trial.device) for size in trial.grid or ()]
    offsets = torch.cartesian_prod(*steps)
    count, heads = len(offsets), trial.config.n_heads
    for scheme in dict.fromkeys(trial.model("an encoder").schemes):
        if scheme.n_axes != len(steps) or not (bias := scheme.offset_bias(offsets)).requires_grad:
            continue
        bias.sum().backward()
        for table in scheme.parameters():
            if table.grad is not None and table.shape in ((count, heads), (heads, count)):
                used = int(table.grad.any(dim=int(len(table) == count)).sum())
                if used < count:
                    yield _(
                        "The grid's {count} offsets read only {used} of the table's rows."
                    ).format(count=count, used=used)


LAWS = (
    runs,
    cached_equals_full,
    padded_equals_alone,
    packed_equals_separate,
    no_look_ahead,
    independent_of_neighbours,
    independent_of_earlier_calls,
    inputs_unmodified,
    fused_equals_plain,
    every_parameter_learns,
    empty_sequences,
)
"""The laws that bind every scheme. The other two need a grid, or a claim of shift invariance."""
