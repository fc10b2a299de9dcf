"""Building blocks that several op families share."""
