"""Models, losses and the solvers that join them."""
