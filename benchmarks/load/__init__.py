"""The two ends of the driver benchmark, each run as a process of its own."""
