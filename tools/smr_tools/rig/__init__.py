"""The hardware-in-the-loop rig: runs scenarios against a controller, and judges them."""
