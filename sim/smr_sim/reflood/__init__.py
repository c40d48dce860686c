"""A reduced-order model of the bottom reflood of a hot rod bundle."""
