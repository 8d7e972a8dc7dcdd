"""`Stream`: frames in, events out. The only place that chains the steps.

counted.py:  missing -> flatness -> conditioner -> symbolizer -> pattern steps
timed.py:    missing -> waiting room -> flatness -> conditioner -> timed means -> symbolizer -> pattern steps
"""

from streamsax.stream.base import Stream

__all__ = ["Stream"]
