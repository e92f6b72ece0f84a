"""The MARS search: knots, moments, the forward pass, pruning and tuning."""
