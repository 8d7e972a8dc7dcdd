"""The wire: messages and their codecs, with no sockets."""
