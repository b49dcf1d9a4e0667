"""Files and processes in, typed events out. Only this package knows a client's formats."""
