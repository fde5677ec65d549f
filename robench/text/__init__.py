"""Words with character spans, edits, and lexicons."""
