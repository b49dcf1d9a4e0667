"""Plans that write the config: of a gate, a supervisor or a recipe."""
