"""The reference plant, a small pressurised water reactor. Nothing generic imports this package."""
