"""A run's history, front or sweep as a picture."""

import io
from collections.abc import Sequence

from matplotlib.figure import Figure

from sheetevolve.output.chart import COLOURS, wants_log_scale


def plot_png(
    title: str, xs: Sequence[float], panels: dict[str, dict[str, Sequence[float]]], x_label: str = "Generation"
) -> bytes:
    """One panel for each y label, with its named curves."""
    columns = 2 if len(panels) == 4 else min(3, len(panels))
    rows = -(-len(panels) // columns)
    figure = Figure(figsize=(5 + 2.5 * columns, 1.5 + 3 * rows), dpi=100, layout="constrained")
    figure.suptitle(title, parse_math=False)
    for axes, (label, curves) in zip(figure.subplots(rows, columns, squeeze=False).flat, panels.items()):
        colours = [f"#{colour}" for colour in COLOURS] + ["#3C9D5B"]
        for (name, values), colour in zip(curves.items(), colours):
            axes.plot(xs, values, label=name, color=colour, marker="o" if len(xs) < 3 else None)
        if wants_log_scale([value for values in curves.values() for value in values]):
            axes.set_yscale("log")
        axes.set_xlabel(x_label, parse_math=False)
        axes.set_ylabel(label, parse_math=False)
        axes.grid(color="#E4E4E4")
        if len(curves) > 1:
            axes.legend(frameon=False)
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png")
    return buffer.getvalue()
