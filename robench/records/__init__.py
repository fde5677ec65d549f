"""What a run leaves behind, and the files that hold it."""
