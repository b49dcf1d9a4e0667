"""A dialog with labelled fields and two buttons. Its hint says what Enter does now."""

from abc import abstractmethod

from textual import events
from textual.widget import Widget
from textual.widgets import Button, Checkbox, Input, Static

from gatewatch.tui.dialogs.dialog import Dialog
from gatewatch.tui.messages import KEYS
from gatewatch.tui.paint import content


class Tick(Checkbox):
    """Its state shows in its shape, not only in its colour."""

    BUTTON_LEFT = BUTTON_RIGHT = ""  # Textual draws these in the colour of the ground.

    @property
    def BUTTON_INNER(self) -> str:  # type: ignore[override]
        return "[x]" if self.value else "[ ]"


class Form(Dialog):
    CHROME = 7
    ASKS = True
    LAST_FIELD_ACCEPTS = False
    """Enter in the last text field presses the second button. Never where that opens a gate."""

    def row(self, label: str, *fields: Widget) -> Widget:
        return Widget(Static(content(label), classes="label"), *fields, classes="row fields")

    def text_field(self, name: str, placeholder: str, value: str = "") -> Input:
        return Input(value, placeholder, id=name, compact=True, max_length=2000)

    def buttons(self, accept: str) -> Widget:
        return Widget(
            Static(classes="hint"),
            Button(content("Cancel"), id="cancel", compact=True),
            Button(content(accept), id="accept", compact=True),
            classes="row buttons",
        )

    @abstractmethod
    def accept(self) -> None:
        """The second button was pressed."""

    @property
    def focus_chain(self) -> list[Widget]:
        """From Cancel, Tab leads to the fields. On the second button, typed terms would be lost, and Enter accept."""
        return sorted(super().focus_chain, key=lambda widget: widget.id != "cancel")

    def offer_nothing(self) -> None:
        """Leaves only the text, and a button that closes."""
        self.ASKS = False
        for widget in self.query(".fields, #accept"):
            widget.display = False
        self.query_one("#cancel", Button).label = content("Close")
        self.set_focus(self.query_one("#cancel"))
        self.show_hint()

    def after_field(self) -> Widget | None:
        """Where Enter in the focused text field moves to. None if it accepts."""
        chain = self.focus_chain
        later = chain[chain.index(self.focused) + 1 :] if self.focused in chain else []
        last = None if self.LAST_FIELD_ACCEPTS else self.query_one("#accept")
        return next((widget for widget in later if isinstance(widget, Input)), last)

    def hint(self) -> str:
        focused, accept = self.focused, self.query_one("#accept", Button)
        if not self.ASKS:
            return "enter to close"
        if isinstance(focused, Checkbox):
            return f"enter to {'untick' if focused.value else 'tick'} · tab for next · esc to cancel"
        if isinstance(focused, Input) and (after := self.after_field()):
            return f"enter for {accept.label if after is accept else 'the next field'} · esc to cancel"
        if isinstance(focused, Input | Button) and focused.id != "cancel":
            label = focused.label if isinstance(focused, Button) else accept.label
            return f"enter to {str(label).lower()} · esc to cancel"
        onward = "" if accept.disabled else f" · → for {accept.label}"
        return f"enter to cancel{onward}{' · tab to edit' if self.query('.fields') else ''}"

    def show_hint(self) -> None:
        for hint in self.query(".buttons .hint").results(Static):
            hint.update(content(self.hint()))

    def on_descendant_focus(self) -> None:
        self.show_hint()

    def on_checkbox_changed(self) -> None:
        self.show_hint()

    def take_key(self, event: events.Key) -> bool:
        """The focus moves at once, so that what is typed next lands where it was meant to."""
        in_field = isinstance(self.focused, Input)
        if event.key == "tab" or (event.key == "down" and in_field):
            self.focus_next()
        elif event.key == "shift+tab" or (event.key == "up" and in_field):
            self.focus_previous()
        elif event.key in ("left", "right") and isinstance(self.focused, Button):
            return self._move_to(self.query_one("#cancel" if event.key == "left" else "#accept"))
        elif event.key == "enter" and in_field:
            if after := self.after_field():
                return self._move_to(after)
            self.accept()
        else:
            return False
        return True

    def _move_to(self, widget: Widget) -> bool:
        if widget.disabled or not widget.display:
            self.dashboard.toast("There is nothing to confirm.", level="warning", slot=KEYS)
        else:
            self.set_focus(widget)
        return True

    def on_button_pressed(self, event: Button.Pressed) -> None:
        if event.button.id == "accept":
            self.accept()
        elif event.button.id == "cancel":
            self.action_cancel()
