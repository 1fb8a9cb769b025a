"""A small chart in the window's own colours."""

import html

import pyqtgraph
from PySide6.QtCore import QEvent, Signal
from PySide6.QtGui import QPalette
from PySide6.QtWidgets import QVBoxLayout, QWidget

from sheetevolve.gui.look import BLUE, ORANGE
from sheetevolve.output.chart import wants_log_scale
from sheetevolve.session.views import Plot


class ChartView(QWidget):
    chosen = Signal(int)
    """With the number of a point that was clicked."""

    def __init__(self, description: str) -> None:
        super().__init__()
        self.plot = pyqtgraph.PlotWidget(enableMenu=False)
        self.plot.setAccessibleName(description)
        self.plot.setMouseEnabled(x=False, y=False)
        self.plot.hideButtons()
        self.plot.showGrid(y=True, alpha=0.15)
        self.plot.getPlotItem().setContentsMargins(4, 2, 16, 4)
        for side in ("bottom", "left"):
            self.plot.getAxis(side).enableAutoSIPrefix(False)  # before it has a label, or 0.5 would read 500
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.plot)
        self.setMinimumHeight(150)
        self.shown = Plot()

    def draw(self, plot: Plot) -> None:
        """A chart with nothing in it takes no room."""
        self.shown = plot
        self.setVisible(bool(plot.curves))
        ink = self.palette().color(QPalette.ColorRole.Text)
        self.plot.setBackground(self.palette().color(QPalette.ColorRole.Base))
        self.plot.clear()
        coloured = [*zip(plot.curves, (BLUE, ORANGE))]
        key = (f'<span style="color:{colour}">&#9679;</span> {curve.name}' for curve, colour in coloured)
        self.plot.setTitle(" &nbsp; ".join(key) or " ", color=ink.name(), size=f"{self.font().pointSize()}pt")
        for side, label in zip(("bottom", "left"), plot.axes):
            axis = self.plot.getAxis(side)
            axis.setTextPen(ink)
            axis.setStyle(maxTickLevel=1, maxTextLevel=0)
            axis.setLabel(html.escape(label), color=ink.name())
        self.plot.setLogMode(y=all(x.is_joined and wants_log_scale(x.ys) for x in plot.curves))
        for curve, colour in coloured:
            size = 12 if len(curve.xs) == 1 else 8 if plot.can_choose else 5
            dots = {"pen": None, "symbol": "o", "symbolSize": size, "symbolBrush": colour, "symbolPen": None}
            look = {"pen": pyqtgraph.mkPen(colour, width=2)} if curve.is_joined and len(curve.xs) > 1 else dots
            item = self.plot.plot(list(curve.xs), list(curve.ys), antialias=True, **look)
            if plot.can_choose and colour == BLUE:
                item.sigPointsClicked.connect(lambda _, points, *__: self.chosen.emit(points[0].index()))

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.PaletteChange:
            self.draw(self.shown)
        super().changeEvent(event)
