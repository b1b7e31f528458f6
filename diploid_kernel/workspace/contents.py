"""The content of the data libraries' objects, as parts that can be digested, whatever their layout in memory."""

import sys
from collections.abc import Callable, Iterable
from importlib import import_module
from typing import Any


class Opaque(Exception):
    """The content cannot be read without computing it, or at all."""


def _array(array: Any) -> Iterable[Any]:
    numpy = sys.modules["numpy"]
    yield from (str(array.dtype), array.shape)
    if array.dtype.hasobject:
        yield array.ravel().tolist()
    else:
        yield memoryview(numpy.ascontiguousarray(array).reshape(-1).view("u1"))


def _pandas_frame(frame: Any) -> Iterable[Any]:
    return (frame.columns, frame.index, *(list(_pandas_values(column)) for _, column in frame.items()))


def _pandas_index(index: Any) -> Iterable[Any]:
    yield list(index.names)
    if type(index).__name__ == "RangeIndex":
        yield range(index.start, index.stop, index.step)
    else:
        yield from (list(_pandas_values(index.get_level_values(level))) for level in range(index.nlevels))


def _pandas_values(column: Any) -> Iterable[Any]:
    array, dtype, numpy = column.array, column.dtype, sys.modules["numpy"]
    if str(dtype) == "category":
        return array.codes, array.categories, array.ordered
    if hasattr(array, "asi8"):
        return str(dtype), array.asi8
    if isinstance(dtype, numpy.dtype) and not dtype.hasobject:
        return (column.to_numpy(),)
    if "Arrow" in type(array).__name__:
        return _arrow_values(array.__arrow_array__())
    gaps = numpy.asarray(column.isna())
    if hasattr(dtype, "numpy_dtype"):
        return gaps, column.to_numpy(dtype.numpy_dtype, na_value=0)
    values = numpy.where(gaps, "", numpy.asarray(column, dtype=object)).tolist()
    if set(map(type, values)) <= {str}:  # as Arrow gives it, since pandas uses Arrow only where it is installed
        encoded = [value.encode(errors="surrogatepass") for value in values]
        return gaps, numpy.fromiter(map(len, encoded), "int64", len(values)), memoryview(b"".join(encoded))
    return gaps, values


def _arrow_values(array: Any) -> Iterable[Any]:
    arrow, numpy = sys.modules["pyarrow"], import_module("numpy")
    array = array.combine_chunks() if isinstance(array, arrow.ChunkedArray) else array
    gaps = array.is_null().to_numpy(zero_copy_only=False)
    if arrow.types.is_dictionary(array.type):
        return array.indices, array.dictionary
    if arrow.types.is_string(array.type) or arrow.types.is_large_string(array.type):
        text = array.cast(arrow.large_string()).fill_null("")
        _, offsets, data = text.buffers()
        ends = numpy.frombuffer(offsets, "int64")[text.offset : text.offset + len(text) + 1]
        return gaps, numpy.diff(ends), memoryview(data or b"")[ends[0] : ends[-1]]
    if arrow.types.is_primitive(array.type):
        return str(array.type), gaps, array.drop_null().to_numpy(zero_copy_only=False)
    return str(array.type), array.to_pylist()


def _polars_series(series: Any) -> Iterable[Any]:
    yield from (series.name, str(series.dtype), series.is_null().to_numpy())
    present = series.drop_nulls()
    if str(series.dtype).startswith(("String", "Categorical", "Enum")):
        text = present.cast(str)
        yield from (text.str.len_bytes().to_numpy(), memoryview(text.str.join("").item().encode()))
    elif series.dtype.is_integer() or series.dtype.is_float() or series.dtype.is_temporal():
        yield present.to_physical().to_numpy()
    else:
        yield present.to_list()


def _tensor(tensor: Any) -> Iterable[Any]:
    flat = tensor.detach().cpu().contiguous().reshape(-1)
    return str(tensor.dtype), tuple(tensor.shape), flat.view(sys.modules["torch"].uint8).numpy()


def _xarray_variable(variable: Any) -> Iterable[Any]:
    if not variable._in_memory:
        raise Opaque
    return variable.dims, variable.values, dict(variable.attrs)


def _axes(axes: Any) -> Iterable[Any]:
    """What is drawn, since the pixels depend on the machine's fonts."""
    yield [axes.get_title(), axes.get_xlabel(), axes.get_ylabel(), axes.get_xscale(), axes.get_yscale()]
    yield [axes.get_xlim(), axes.get_ylim(), *(text.get_text() for text in axes.texts)]
    yield [line.get_xydata() for line in axes.lines]
    yield [patch.get_patch_transform().transform(patch.get_path().vertices) for patch in axes.patches]
    yield [each.get_array() for each in (*axes.images, *axes.collections)]
    yield [(each.get_offsets(), [path.vertices for path in each.get_paths()]) for each in axes.collections]


def _estimator(estimator: Any) -> Iterable[Any]:
    """Without how long a search took."""
    state = {name: value for name, value in vars(estimator).items() if name != "refit_time_"}
    scores = {name: value for name, value in state.pop("cv_results_", {}).items() if not name.endswith("_time")}
    return state, scores


CONTENTS: dict[str, Callable[[Any], Iterable[Any]]] = {
    "diploid_kernel.Reply": lambda reply: (reply.text, reply.value),
    "pathlib.PurePath": lambda path: (path.as_posix(),),
    "sklearn.BaseEstimator": _estimator,
    "numpy.ndarray": _array,
    "numpy.MaskedArray": lambda array: (array.data, sys.modules["numpy"].ma.getmaskarray(array)),
    "numpy.generic": lambda scalar: (repr(scalar.item()),),
    "pandas.DataFrame": _pandas_frame,
    "pandas.Series": lambda series: (series.name, series.index, *_pandas_values(series)),
    "pandas.Index": _pandas_index,
    "polars.DataFrame": lambda frame: frame.get_columns(),
    "polars.Series": _polars_series,
    "pyarrow.Table": lambda table: (table.column_names, *table.columns),
    "pyarrow.RecordBatch": lambda table: (table.column_names, *table.columns),
    "pyarrow.Array": _arrow_values,
    "pyarrow.ChunkedArray": _arrow_values,
    "torch.Tensor": _tensor,
    "xarray.Variable": _xarray_variable,
    "xarray.DataArray": lambda data: (data.name, data.variable, dict(data.coords.variables)),
    "xarray.Dataset": lambda data: (dict(data.variables), dict(data.attrs)),
    "matplotlib.Figure": lambda figure: figure.axes,
    "matplotlib.Axes": _axes,
    "PIL.Image": lambda image: (image.mode, image.size, image.getpalette(), memoryview(image.tobytes())),
}
