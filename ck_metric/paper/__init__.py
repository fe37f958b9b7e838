"""The paper's own equations and algorithms."""
