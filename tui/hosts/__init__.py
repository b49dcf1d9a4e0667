"""What the dashboard needs once there is another host."""
