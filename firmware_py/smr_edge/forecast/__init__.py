"""The learned forecast of the channels, and the governor that paces moves by it."""
