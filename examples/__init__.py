"""Examples of applications in a fleet."""
