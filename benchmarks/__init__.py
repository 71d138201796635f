"""Speed beside peers, and quality figures. ``python -m benchmarks NAME`` writes one's page."""
