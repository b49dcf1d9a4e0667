"""What `gatewatch serve` and its caller say to each other."""
