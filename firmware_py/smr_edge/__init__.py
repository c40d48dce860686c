"""What runs on the edge box."""
