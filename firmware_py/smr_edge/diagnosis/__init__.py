"""What the readings say: which are sound, which condition they show, and what is out of the ordinary."""
