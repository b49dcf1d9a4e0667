"""A dialog with labelled fields and two buttons."""

from abc import abstractmethod

from textual.widget import Widget
from textual.widgets import Button, Input, Static

from gatewatch.tui.dialogs.dialog import Dialog
from gatewatch.tui.paint import content


class Form(Dialog):
    BINDINGS = [("left,up", "app.focus_previous"), ("right,down", "app.focus_next")]
    CHROME = 7

    def row(self, label: str, *fields: Widget) -> Widget:
        return Widget(Static(content(label), classes="label"), *fields, classes="row")

    def text_field(self, name: str, placeholder: str, value: str = "") -> Input:
        return Input(value, placeholder, id=name, compact=True, max_length=2000)

    def buttons(self, accept: str, hint: str) -> Widget:
        return Widget(
            Static(content(hint), classes="hint"),
            Button(content("Cancel"), id="cancel", compact=True),
            Button(content(accept), id="accept", compact=True),
            classes="row buttons",
        )

    @abstractmethod
    def accept(self) -> None:
        """The second button was pressed."""

    def on_button_pressed(self, event: Button.Pressed) -> None:
        if event.button.id == "accept":
            self.accept()
        else:
            self.action_close()
