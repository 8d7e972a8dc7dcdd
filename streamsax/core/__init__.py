"""Arrays in, arrays out: no clocks, files or sockets."""
