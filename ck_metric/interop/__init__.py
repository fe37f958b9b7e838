"""Other libraries. Each is optional, and is imported on first use."""
