"""One module a suite. Each has `run(effort)`, which yields tables, targets and charts."""
