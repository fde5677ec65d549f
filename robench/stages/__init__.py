"""The stages that methods and measurements share, and the inputs that they are planned from."""
