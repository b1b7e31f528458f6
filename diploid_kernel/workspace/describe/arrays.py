"""NumPy, torch and xarray."""

import sys
from typing import Any

from .registry import describer

_MOST_VALUES = 100_000


@describer("numpy.ndarray")
def _numpy(array: Any) -> str:
    numpy = sys.modules["numpy"]
    lines = [f"dtype {array.dtype}"]
    if array.size and array.dtype.kind in "iuf":
        step = -(-array.size // _MOST_VALUES)
        values = numpy.ma.filled(array.flat[:: step | 1].astype(float), numpy.nan)
        finite = values[numpy.isfinite(values)]
        lines.append(_figures(finite if finite.size else None, values.size - finite.size, sampled=step > 1))
    return "\n".join(
        [*lines, numpy.array2string(array, threshold=100, edgeitems=3 if array.ndim < 3 else 1, precision=5)]
    )


@describer("torch.Tensor")
def _torch(tensor: Any) -> str:
    torch = sys.modules["torch"]
    lines = [f"dtype {tensor.dtype}, device {tensor.device}, requires_grad {tensor.requires_grad}"]
    is_dense = tensor.layout == torch.strided
    if is_dense and tensor.numel() and not (tensor.is_meta or tensor.is_quantized or tensor.is_complex()):
        step = -(-tensor.numel() // _MOST_VALUES)
        values = tensor.detach().take(torch.arange(0, tensor.numel(), step | 1, device=tensor.device)).cpu().double()
        finite = values[values.isfinite()]
        lines.append(_figures(finite if len(finite) else None, len(values) - len(finite), sampled=step > 1))
    if is_dense and tensor.ndim > 2 and tensor.numel() > 100:  # its repr shows up to 6 ** ndim values
        corner = (0,) * (tensor.ndim - 2)
        return "\n".join([*lines, f"At {list(corner)}:", repr(tensor.detach()[corner])])
    return "\n".join([*lines, repr(tensor)])


def _figures(finite: Any, others: int, *, sampled: bool) -> str:
    facts = (
        [] if finite is None else [f"{name} {float(getattr(finite, name)()):.6g}" for name in ("min", "max", "mean")]
    )
    facts += [f"{others:,} not finite"] * bool(others)
    return ("In a sample: " if sampled else "") + ", ".join(facts)


@describer("xarray.DataArray", "xarray.Dataset")
def _xarray(data: Any) -> str:
    """Not its repr, which loads small variables from disk."""
    variables = data.data_vars if hasattr(type(data), "data_vars") else {data.name or "values": data}
    lines = [f"dimensions {dict(data.sizes)}"]
    lines += [f"variable {name} {each.dims} {each.dtype} {each.attrs or ''}" for name, each in variables.items()]
    lines += [f"index {name}: {index[0]} to {index[-1]}" for name, index in data.indexes.items() if len(index)]
    lines += [f"attributes {data.attrs}"] * bool(data.attrs)
    if getattr(getattr(data, "variable", None), "_in_memory", False):
        lines.append(_numpy(data.values))
    return "\n".join(lines)
