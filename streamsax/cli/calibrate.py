"""``streamsax calibrate``: fit cuts on a baseline recording."""

import argparse
import os
import sys

from streamsax.cli.interrupts import interruptible
from streamsax.cli.options import add_settings, given_settings
from streamsax.cli.reading import add_source, open_source, reporting, tell
from streamsax.core.errors import InputError
from streamsax.core.settings import DECLARED


def configure(parser: argparse.ArgumentParser) -> None:
    from streamsax.calibration import HELD

    add_source(parser)
    parser.add_argument("-o", "--output", metavar="FILE", help="where to save it (default: print it)")
    add_settings(parser, without=[name for name in DECLARED if name not in (*HELD, "cuts", "lateness")])


@interruptible()
def run(arguments: argparse.Namespace) -> None:
    from streamsax.calibration import calibrate

    given, recording, output = given_settings(arguments), open_source(arguments), arguments.output
    if recording.format == "lsl":
        raise InputError("a live stream has no end: record a baseline, and calibrate on the file")
    if (
        output
        and not recording.live
        and os.path.exists(output)
        and os.path.samefile(output, arguments.source)
    ):
        raise InputError(f"{output} is the baseline itself: choose another name for the calibration")
    with reporting(recording):
        calibration = calibrate(recording, **given)
    if flat := [name for name, cuts in calibration.cuts.items() if len(cuts) > 1 and cuts[0] == cuts[-1]]:
        tell(f"flat in the baseline, so their cuts say little: {', '.join(flat)}")
    if output:
        calibration.save(output)
        tell(f"saved cuts from {calibration.segments:,} segments to {output}")
    else:
        sys.stdout.write(calibration.to_json())
