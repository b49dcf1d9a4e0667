"""A dialog with labelled fields and two buttons."""

from abc import abstractmethod

from textual import events
from textual.widget import Widget
from textual.widgets import Button, Input, Static

from gatewatch.tui.dialogs.dialog import Dialog
from gatewatch.tui.paint import content


class Form(Dialog):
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

    @abstractmethod
    def field_entered(self) -> None:
        """Enter was pressed in a text field."""

    def take_key(self, event: events.Key) -> bool:
        """The focus moves at once, so that what is typed next lands where it was meant to."""
        in_field = isinstance(self.focused, Input)
        if event.key == "tab" or (event.key == "down" and in_field):
            self.focus_next()
        elif event.key == "shift+tab" or (event.key == "up" and in_field):
            self.focus_previous()
        elif event.key in ("left", "right") and isinstance(self.focused, Button):
            self.set_focus(self.query_one("#cancel" if event.key == "left" else "#accept"))
        elif event.key == "enter" and in_field:
            self.field_entered()
        else:
            return False
        return True

    def on_button_pressed(self, event: Button.Pressed) -> None:
        if event.button.id == "accept":
            self.accept()
        else:
            self.action_close()
