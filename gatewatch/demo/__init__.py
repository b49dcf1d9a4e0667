"""A simulated night, written in the real client's formats by stand-in processes that run real hooks."""
