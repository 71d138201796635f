"""From a certificate to a verdict: baselines, estimates, and how they read in print."""
