"""Derive 8-bit convolutions from a model's float weights and the input ranges that it records.

Only the convolutions are rounded. The sums between them stay in float, so the noise reaches the last layer
exactly and cancels exactly. The network works in units of the noise level, so deep shadows lose no more than
highlights do.
"""

import numpy as np
import openvino as ov
import openvino.opset13 as ops

WEIGHT_LIMIT = 63
"""Without VNNI, a CPU adds pairs of products in 16 bits, which full 8-bit weights would overflow."""


def quantise(graph: ov.Model, ranges: dict[str, list[float]]) -> None:
    """Rewrite, in place, each convolution whose weight is named in ``ranges``."""
    for node in graph.get_ordered_ops():
        if node.get_type_name() not in ("Convolution", "ConvolutionBackpropData"):
            continue
        weight = node.input_value(1).get_node()
        if weight.friendly_name not in ranges:
            continue
        low, high = (ops.constant(np.float32(end)) for end in ranges[weight.friendly_name])
        rounded = ops.fake_quantize(node.input_value(0), low, high, low, high, 256)
        if node.get_type_name() == "Convolution":
            node.input(0).replace_source_output(rounded.output(0))
            node.input(1).replace_source_output(_rounded(weight.get_data()).output(0))
        else:
            # A 2x2 transposed convolution has no 8-bit kernel on AVX2, but it equals a 1x1 one and a shuffle.
            kernel = weight.get_data().transpose(2, 3, 1, 0).reshape(-1, weight.shape[0], 1, 1)
            wide = ops.convolution(rounded, _rounded(kernel), [1, 1], [0, 0], [0, 0], [1, 1])
            node.output(0).replace(ops.depth_to_space(wide, "blocks_first", 2).output(0))


def _rounded(kernel: np.ndarray) -> ov.Node:
    step = np.abs(kernel).max((1, 2, 3), keepdims=True) / WEIGHT_LIMIT + np.float32(1e-12)
    codes = ops.constant(np.ascontiguousarray(np.rint(kernel / step), np.int8))
    return ops.multiply(ops.convert(codes, "f32"), ops.constant(step))
