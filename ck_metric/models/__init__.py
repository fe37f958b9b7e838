"""Parameters become embedded points, and forces on those points become gradients."""
