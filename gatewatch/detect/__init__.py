"""Pure folds from events to gates and findings. The clock is always passed in."""
