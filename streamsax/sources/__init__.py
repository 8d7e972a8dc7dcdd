"""Files, pipes, LSL and synthetic EEG: each yields frames."""
