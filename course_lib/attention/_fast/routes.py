"""Choose the cheapest route to plain attention's result, mostly through torch's fused kernel."""

import math
from functools import partial

import torch
from torch import Tensor

from course_lib._precision import widen
from course_lib.attention._call import Call, repeat_heads
from course_lib.attention._fast import cuda
from course_lib.attention._fast.blocks import in_blocks, in_recomputed_blocks
from course_lib.attention._fast.kernel import kernel
from course_lib.attention._fast.reach import reaches
from course_lib.schemes._fast.tracing import free_to_read, symbolic, transformed
from course_lib.schemes._hooks import bias_between, check_result, checked_bias, overrides

BLOCK_SCORES = 2**21
"""How many scores a block of queries may hold, where scores or a mask must be written out."""

MIN_BLOCK = 16
"""The fewest queries in a block. Below this, the loop would cost more than the work."""

LINE_BLOCK = 1024
"""Queries per block where the bias is a view: few enough to skip most of the masked half."""

WINDOW_BLOCK = 192
"""Queries per block in a narrow window. Each block also works through that many hidden keys."""

HEAD_BLOCK = 256
"""The same for one head alone. The kernel cuts it in four, so that the threads share it evenly."""

SKIP_FROM = 1024
"""From this many queries on, it pays to find out which keys are too far away to matter."""

CUDA_SCORES, CUDA_LINE = 16, 2
"""How many times BLOCK_SCORES and LINE_BLOCK a GPU takes, which small blocks leave idle."""

NO_KERNEL = ("mps",)
"""Devices whose fused kernel is reported to give wrong results, as for transposed q, k and v."""


def fused_attention(call: Call, v: Tensor) -> Tensor:
    """Return what `call.plain_attention(v)` returns."""
    q, scheme = call.q, call.scheme
    if q.numel() == 0 or v.numel() == 0:
        return call.plain_attention(v)

    (batch, heads, n_queries, _), n_keys = q.shape, v.shape[2]
    own_scores = overrides(scheme, "scores") or overrides(scheme, "mix")
    own_scores = own_scores or q.device.type in NO_KERNEL
    biased = overrides(scheme, "offset_bias")
    if not (own_scores or biased or call.masked or call.window is not None):
        if not call.causal or n_queries == 1:
            return kernel(q, call.k, v, None, call.scale)
        # torch's is_causal lines queries up with the first keys, so it needs as many of each.
        # It also scales its mask, which only a positive scale leaves at -inf.
        if n_queries == n_keys and call.scale > 0:
            return kernel(q, call.k, v, None, call.scale, is_causal=True)

    written_out = _with_own_scores if own_scores else _with_dense_mask
    if symbolic(batch, n_queries, n_keys):
        return written_out(call, v)
    in_sight, scores = n_keys, BLOCK_SCORES * (CUDA_SCORES if q.is_cuda else 1)
    if call.window is not None and not (call.sinks and call.masked):
        in_sight = min(n_keys, call.sinks + 2 * call.window + _block_size(call))
    block = max(MIN_BLOCK, scores // (batch * heads * in_sight))
    if in_sight < n_keys:
        block = min(block, _block_size(call))
    by_line = not (own_scores or call.masked or call.sinks)
    if by_line and (not biased or _consecutive(call, worth_a_wait=n_queries > block)):
        line = _bias_line(call, biased)
        # To differentiate a bias, the scores must be written out.
        if not (line.requires_grad or (biased and transformed(line))):
            return _by_line(call, v, line, biased)
    return in_recomputed_blocks(written_out, call, v, block)


def _block_size(call: Call) -> int:
    """Return the queries per block where the mask is a view. A narrow window wants few."""
    if call.q.is_cuda:
        return CUDA_LINE * LINE_BLOCK
    return LINE_BLOCK if call.window is None or call.window > LINE_BLOCK else WINDOW_BLOCK


def _by_line(call: Call, v: Tensor, line: Tensor, biased: bool) -> Tensor:
    """Attend in blocks. On a long input, each head leaves out the keys that cannot matter to it."""
    (_, heads, n_queries, _), n_keys = call.q.shape, v.shape[2]
    long = SKIP_FROM <= n_queries <= n_keys and (call.window or n_keys) >= SKIP_FROM
    if biased and long and free_to_read(call.q, call.k, v, line):
        windows = reaches(call, v, line)
        if 2 * min(windows) < (call.window or n_keys):
            outs, group = [], heads // v.shape[1]
            for h, window in enumerate(windows):
                own, shared = slice(h, h + 1), slice(h // group, h // group + 1)
                head = call._replace(q=call.q[:, own], k=call.k[:, shared], window=window)
                attend = partial(_with_line, line.expand(heads, -1)[own], n_keys)
                block = HEAD_BLOCK if window <= 5 * LINE_BLOCK else LINE_BLOCK
                outs.append(in_blocks(attend, head, v[:, shared], block))
            return torch.cat(outs, dim=1)
    return in_blocks(partial(_with_line, line, n_keys), call, v, _block_size(call))


def _consecutive(call: Call, worth_a_wait: bool) -> bool:
    """Say whether all rows share positions that are known to go up in steps of one."""
    if call.scheme.n_axes != 1:
        return False
    if call.positions_are_slots:
        return True
    # Reading given positions waits for a GPU. That pays only if it saves several dense masks.
    both = call.q_positions, call.k_positions
    if torch.compiler.is_compiling() or transformed(*both):
        return False
    return (call.q.is_cpu or (call.q.is_cuda and worth_a_wait)) and all(
        positions.numel() == positions.shape[-1] and bool((positions.diff() == 1).all())
        for positions in both
    )


def _bias_line(call: Call, biased: bool) -> Tensor:
    """Return the bias and the mask of each diagonal of the scores: (H or 1, Q + K − 1).

    Entry 0 is for the last query and the first key; entry K − 1 for the last query and key.
    """
    q, n_keys = call.q, call.k.shape[2]
    diagonals = torch.arange(1 - n_keys, q.shape[2], device=q.device)  # key slot − query slot
    if biased:
        offsets = diagonals
        if not call.positions_are_slots:
            offsets = diagonals + (call.k_positions.flatten()[-1] - call.q_positions.flatten()[-1])
        line = checked_bias(call.scheme, offsets, q.shape[1]).to(mask_dtype(q))
    else:
        line = q.new_zeros(1, len(diagonals))
    if call.causal and q.shape[2] > 1:
        line = torch.where(diagonals > 0, -math.inf, line)
    if call.window is not None:
        line = torch.where(diagonals.abs() < call.window, line, -math.inf)
    return line.contiguous()


def _with_line(line: Tensor, all_keys: int, call: Call, v: Tensor) -> Tensor:
    """Attend with a mask that is a view of `line`, and takes no memory.

    Each query's biases are those of the query before it, moved one place back along the line.
    A view cannot step backwards, so the queries go in reversed.
    """
    q, n_queries, n_keys = call.q, call.q.shape[2], v.shape[2]
    if n_queries == 1 and n_keys == line.shape[1] and not q.is_cuda:  # a decoding step
        return kernel(q, call.k, v, line[None, :, None], call.scale)
    later_queries = all_keys - call.first_slot - n_queries
    line = line[:, later_queries : later_queries + n_queries + n_keys - 1]
    mask = line.unfold(-1, n_keys, 1)[None]
    # With short rows in a batch the mask is the cheaper one to reverse. On a GPU, any small one is.
    if mask.numel() <= q.numel() or (q.is_cuda and mask.numel() <= BLOCK_SCORES):
        return kernel(q, call.k, v, mask.flip(2).contiguous(), call.scale)
    if q.is_cuda:
        return cuda.with_sliding_mask(q.flip(2), call.k, v, line, call.scale).flip(2)
    return kernel(q.flip(2), call.k, v, mask, call.scale).flip(2)


def _with_dense_mask(call: Call, v: Tensor) -> Tensor:
    """Attend with the bias and the mask written out."""
    q, mask = call.q, call.q.new_zeros(())
    if overrides(call.scheme, "offset_bias"):
        bias = bias_between(call.scheme, call.q_positions, call.k_positions, q.shape[1])
        if transformed(bias):  # torch.func hides whether the kernel would have to differentiate it
            return call.plain_attention(v)
        frozen = not (q.requires_grad or call.k.requires_grad or v.requires_grad)
        if q.is_cuda and frozen and bias.requires_grad:
            # The kernel keeps what its backward pass needs only if q, k or v has a gradient.
            return call.plain_attention(v)
        mask = bias.to(mask_dtype(q))
    if (visible := call.mask()) is not None:
        mask = torch.where(visible, mask, -math.inf)
    # Kernels differ on a fully masked row, so none is given one.
    fully_masked = mask.amax(dim=-1, keepdim=True).isneginf()
    mask = mask.masked_fill(fully_masked, 0)
    full_precision = q.dtype == mask.dtype and not torch.is_autocast_enabled("cpu")
    if mask.requires_grad and q.is_cpu and full_precision:
        # The CPU's kernel cannot differentiate a bias, and torch's fallback is slower than this.
        k, v = (repeat_heads(x, q.shape[1]) for x in (call.k, v))
        return (((q * call.scale) @ k.mT).add_(mask).softmax(dim=-1) @ v) * ~fully_masked
    return kernel(q, call.k, v, mask, call.scale).masked_fill(fully_masked, 0)


def _with_own_scores(call: Call, v: Tensor) -> Tensor:
    """Attend through the scheme's `scores` and `mix`, in fewer passes than the plain path."""
    q, scheme, positions = call.q, call.scheme, (call.q_positions, call.k_positions)
    if call.masked or overrides(scheme, "offset_bias") or not free_to_read(q, call.k, *positions):
        return call.plain_attention(v)
    k, v = (repeat_heads(x, q.shape[1]) for x in (call.k, v))
    shape = (*q.shape[:3], k.shape[2])
    scores = widen(check_result(scheme, "scores", scheme.scores(q, k, *positions), shape))
    mask = scores.new_zeros(())
    if (visible := call.mask()) is not None:
        mask = torch.where(visible, mask, -math.inf)
    weights = torch.add(mask, scores, alpha=call.scale).softmax(dim=-1)
    if transformed(weights) or weights[..., 0].isnan().any():  # as in a fully masked row
        return call.plain_attention(v)
    out = scheme.mix(weights.to(v.dtype), v, *positions)
    return check_result(scheme, "mix", out, (*q.shape[:3], v.shape[3]))


def mask_dtype(q: Tensor) -> torch.dtype:
    """The CPU's kernel takes a float32 bias with 16-bit queries. The others need them alike."""
    return torch.promote_types(q.dtype, torch.float32) if q.device.type == "cpu" else q.dtype
