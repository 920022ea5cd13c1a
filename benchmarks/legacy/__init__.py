"""Peers that need an environment of their own. `harness.legacy` calls these."""
