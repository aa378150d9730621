"""Running the `test` blocks of policies."""
