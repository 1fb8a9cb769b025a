"""A question in a strip of the window, which blocks nothing."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QFrame, QHBoxLayout, QPushButton

from sheetevolve.gui.look import Text
from sheetevolve.session.state import Question

_MOST_REPLIES = 3


class Offer(QFrame):
    replied = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self.setStyleSheet("Offer { background: rgba(224, 138, 30, 70); border-radius: 4px }")
        self.text, self.buttons = Text(), [QPushButton() for _ in range(_MOST_REPLIES)]
        self._question: Question | None = None
        layout = QHBoxLayout(self)
        layout.addWidget(self.text, 1)
        for button in self.buttons:
            button.setAutoDefault(True)
            button.clicked.connect(lambda _=False, button=button: self.replied.emit(button.text()))
            layout.addWidget(button)
        self.hide()

    def ask(self, question: Question | None) -> None:
        is_new, self._question = question is not self._question, question
        self.setVisible(question is not None)
        if question and is_new:
            self.text.say(question.text)
            for button, label in zip(self.buttons, [*question.replies, "", ""]):
                button.setText(label)
                button.setVisible(bool(label))
            self.buttons[0].setFocus()
