"""Files, locks, processes, tmux, service units and shell words. One copy of each."""
