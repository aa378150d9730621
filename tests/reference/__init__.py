"""Plain, slow evaluators that share no code with the product, and judge it."""
