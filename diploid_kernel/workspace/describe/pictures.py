"""Figures and images, as images."""

import base64
import io
from collections.abc import Callable
from typing import Any

from .registry import Description, describer, for_class

_LONGEST_SIDE = 1200  # pixels


def _figure(figure: Any, file: io.BytesIO) -> None:
    dpi = min(figure.dpi, _LONGEST_SIDE / max(figure.get_size_inches()))
    figure.savefig(file, format="png", dpi=dpi, bbox_inches="tight")


def _image(image: Any, file: io.BytesIO) -> None:
    smaller = image.convert("RGBA" if "A" in image.mode else "RGB")
    smaller.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    smaller.save(file, format="png")


_PAINTERS: dict[str, Callable[[Any, io.BytesIO], None]] = {"matplotlib.Figure": _figure, "PIL.Image": _image}


def picture(value: Any) -> str | None:
    """A figure or an image as PNG, in base64."""
    for paint in for_class(_PAINTERS, value):
        paint(value, file := io.BytesIO())
        return base64.b64encode(file.getvalue()).decode()
    return None


@describer("matplotlib.Figure")
def _describe_figure(figure: Any) -> Description:
    labels = [f"axes: title {a.get_title()!r}, x {a.get_xlabel()!r}, y {a.get_ylabel()!r}" for a in figure.axes]
    return Description("\n".join(labels), [{"mime": "image/png", "data": picture(figure)}])


@describer("matplotlib.Axes")
def _describe_axes(axes: Any) -> Description:
    return _describe_figure(axes.figure.figure)


@describer("PIL.Image")
def _describe_image(image: Any) -> Description:
    text = f"{image.width} × {image.height} pixels, mode {image.mode}"
    return Description(text, [{"mime": "image/png", "data": picture(image)}])
