"""Gives Textual's own widgets the colours of a gatewatch theme."""

from textual.theme import BUILTIN_THEMES
from textual.theme import Theme as TextualTheme

from gatewatch.themes.theme import Theme


def textual_theme(theme: Theme) -> TextualTheme:
    variables = {
        "border": theme.accent,
        "border-blurred": theme.border,
        "text-muted": theme.muted,
        "scrollbar": theme.border,
        "scrollbar-hover": theme.muted,
        "scrollbar-active": theme.accent,
        "scrollbar-background": theme.background,
        "scrollbar-background-hover": theme.background,
        "scrollbar-background-active": theme.background,
        "block-cursor-background": theme.selection,
        "block-cursor-foreground": theme.foreground,
        "block-cursor-blurred-background": theme.selection,
        "block-cursor-blurred-foreground": theme.foreground,
        "input-selection-background": f"{theme.accent} 35%",
    }
    return TextualTheme(
        # Textual makes a CSS class of the name, which a file's name need not be fit for.
        name=f"gatewatch-{hash(theme):x}",
        primary=theme.accent,
        accent=theme.accent,
        warning=theme.attention,
        error=theme.stuck,
        success=theme.ok,
        foreground=theme.foreground,
        background=theme.background,
        surface=theme.bar,
        panel=theme.selection,
        dark=theme.dark,
        variables=variables,
    )


def colourless_theme() -> TextualTheme:
    """For NO_COLOR: the terminal's own foreground and background."""
    return BUILTIN_THEMES["ansi-dark"]
