"""Groups refusals into episodes, each the tries at one intent, and charges their cost."""
