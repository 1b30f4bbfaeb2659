"""The project's tooling."""
