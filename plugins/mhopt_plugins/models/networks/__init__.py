"""The networks whose weights an optimizer searches: ELM, MLP and ENN."""
