"""A small chart in the window's own colours."""

import html
from collections.abc import Sequence

import pyqtgraph
from PySide6.QtCore import QEvent
from PySide6.QtGui import QPalette
from PySide6.QtWidgets import QVBoxLayout, QWidget

from sheetevolve.gui.look import BLUE, ORANGE
from sheetevolve.output.chart import wants_log_scale

Curve = tuple[str, Sequence[float], Sequence[float]]


class ChartView(QWidget):
    def __init__(self, description: str) -> None:
        super().__init__()
        self.plot = pyqtgraph.PlotWidget(enableMenu=False)
        self.plot.setAccessibleName(description)
        self.plot.setMouseEnabled(x=False, y=False)
        self.plot.hideButtons()
        self.plot.showGrid(y=True, alpha=0.15)
        for side in ("bottom", "left"):
            self.plot.getAxis(side).enableAutoSIPrefix(False)  # before it has a label, or 0.5 would read 500
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.plot)
        self.setMinimumHeight(150)
        self._shown: tuple[tuple[str, str], Sequence[Curve], bool] = ("Generation", "Fitness"), (), False
        self.draw(*self._shown)

    def draw(self, labels: tuple[str, str], curves: Sequence[Curve], points: bool = False) -> None:
        self._shown = labels, curves, points
        ink = self.palette().color(QPalette.ColorRole.Text)
        self.plot.setBackground(self.palette().color(QPalette.ColorRole.Base))
        self.plot.clear()
        key = (
            f'<span style="color:{colour}">&#9679;</span> {name}'
            for (name, _, _), colour in zip(curves, (BLUE, ORANGE))
        )
        self.plot.setTitle(" &nbsp; ".join(key) or " ", color=ink.name(), size=f"{self.font().pointSize()}pt")
        for side, label in zip(("bottom", "left"), labels):
            axis = self.plot.getAxis(side)
            axis.setTextPen(ink)
            axis.setStyle(showValues=bool(curves), maxTickLevel=1)
            axis.setLabel(html.escape(label), color=ink.name())
        self.plot.setLogMode(y=not points and wants_log_scale([y for _, _, ys in curves for y in ys]))
        for (_, xs, ys), colour in zip(curves, (BLUE, ORANGE)):
            dots = {"symbol": "o", "symbolSize": 10 if len(xs) == 1 else 5, "symbolBrush": colour, "symbolPen": None}
            look = (
                {"pen": None, **dots}
                if points or len(xs) == 1
                else {"pen": pyqtgraph.mkPen(colour, width=2 if colour == BLUE else 1)}
            )
            self.plot.plot(list(xs), list(ys), antialias=True, **look).setZValue(points != (colour == BLUE))

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.PaletteChange:
            self.draw(*self._shown)
        super().changeEvent(event)
