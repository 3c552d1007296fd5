"""Real clusters for the tests. CONTRIBUTING.md describes the tiers."""
