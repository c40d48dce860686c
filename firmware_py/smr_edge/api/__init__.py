"""What the box shows and accepts beyond its fieldbus: console, HTTP, metrics, logs, webhook, OPC UA."""
