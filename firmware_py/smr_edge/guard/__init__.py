"""The rule-based check of all that leaves the box. It imports no model and no planner."""
