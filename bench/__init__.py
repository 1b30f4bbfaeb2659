"""The benchmarks. bench/run.sh runs them."""
