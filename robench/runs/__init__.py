"""From methods and measurements to planned runs, and from those to records."""
