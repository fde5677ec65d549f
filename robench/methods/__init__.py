"""A module for each family of methods: its loss, its control, and the stages that it plans."""
