"""What each kind of result says, as blocks that any format can write."""
