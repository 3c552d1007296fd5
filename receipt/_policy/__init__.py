"""Says whether a move is safe. It knows no cluster and no clock."""
