"""Records a test's calls once and replays them after that, with faults if the test asks."""
