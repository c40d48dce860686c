"""The scan loop and all that surrounds the pure controller: clocks, disk and sockets."""
