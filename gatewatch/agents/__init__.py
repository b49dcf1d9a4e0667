"""The registry of clients, and the driver of each."""
