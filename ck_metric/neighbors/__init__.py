"""Search, voting and verification under any fitted metric."""
