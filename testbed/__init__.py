"""Private servers, clients and captures for the demo, the tests and the benchmarks."""
