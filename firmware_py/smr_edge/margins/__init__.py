"""Safety margins with their uncertainty, and the surrogate models behind them."""
