"""When an alert is due, what it says, and how it is delivered."""
