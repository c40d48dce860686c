"""The long form of a campaign: plants that follow a demand for weeks, with nobody on site."""
