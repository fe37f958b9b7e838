"""A raw table as numbers: categories, gaps and dates."""
