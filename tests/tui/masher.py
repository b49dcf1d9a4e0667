"""Seeded runs of what a terminal may send."""

from random import Random

from textual import events

from gatewatch.config.keys import BINDINGS
from tests.tui.harness import clicks, key, mouse, resize

BOUND = sorted({name for binding in BINDINGS.values() for name in binding.keys.split(",")})
EDITING = ["left", "right", "shift+tab", "backspace", "delete", "space", "ctrl+u", "ctrl+w", "ctrl+a", "[", "漢"]
OPENERS = ":::?!TbBenNuRK/fpld"
PHRASES = [["right", "enter"], ["enter"] * 3, ["escape"] * 3, ["tab", "tab"], ["down", "enter"], [":", "o", "enter"]]
PASTES = ["", "shop", "a\nb [/] \x1b[2J", "漢" * 3000]
WIDTHS, HEIGHTS = [1, 2, 3, 5, 8, 13, 30, 80, 119, 160], [1, 2, 3, 4, 6, 9, 24, 40]
WHEELS = [events.MouseScrollDown, events.MouseScrollUp, events.MouseScrollLeft, events.MouseScrollRight]


class Masher:
    """Its choices depend on the seed alone, never on what the screen shows."""

    def __init__(self, seed, size):
        self.random, self.size = Random(seed), size

    def burst(self):
        moves = [self.keys, self.opener, self.view, self.phrase, self.click, self.wheel, self.drag, self.window]
        chosen = self.random.choices([*moves, self.other], [5, 4, 2, 3, 6, 1, 2, 2, 1], k=self.random.randint(1, 6))
        return [event for move in chosen for event in move()]

    def keys(self):
        return [key(self.random.choice(BOUND + EDITING)) for _ in range(self.random.randint(1, 4))]

    def opener(self):
        return [key(self.random.choice(OPENERS))]

    def view(self):
        return [key("escape"), key(self.random.choice("123456"))]

    def phrase(self):
        return list(map(key, self.random.choice(PHRASES)))

    def place(self):
        """Tabs, footers and scrollbars are at the edges, and dialogs in the middle. A drag can leave the window."""
        pick = self.random
        return [
            pick.choice([pick.randrange(side)] * 4 + [1, side - 1, side // 2 + pick.randint(-4, 4), side + 2])
            for side in self.size
        ]

    def click(self):
        return clicks(*self.place(), times=self.random.randint(1, 3))

    def wheel(self):
        kind, place = self.random.choice(WHEELS), self.place()
        return [mouse(kind, *place, button=0) for _ in range(self.random.randint(1, 5))]

    def drag(self):
        """The button may stay down while other things happen."""
        moves = [mouse(events.MouseMove, *self.place()) for _ in range(3)]
        release = [mouse(events.MouseUp, *self.place())] * self.random.randint(0, 1)
        return [mouse(events.MouseDown, *self.place(), button=self.random.choice([1, 1, 3])), *moves, *release]

    def window(self):
        self.size = self.random.choice([(80, 24), (self.random.choice(WIDTHS), self.random.choice(HEIGHTS))])
        return [resize(*self.size)]

    def other(self):
        return [self.random.choice([events.Paste(self.random.choice(PASTES)), events.AppBlur(), events.AppFocus()])]
