"""Following the grid: which of request, demand signal and schedule sets the target."""
