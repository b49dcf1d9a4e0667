"""What the engine knows, in the shape that screens, JSON and alerts read."""
