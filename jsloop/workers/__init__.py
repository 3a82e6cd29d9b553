"""Message passing: cloning, ports, workers in processes of their own, and pools of them."""
