"""`rayhelm convert`: the result on standard output, and notes on standard error."""

import argparse
import sys

from rayhelm.convert import FORMATS, translate
from rayhelm.convert.report import Refused
from rayhelm.sdk.files import read_file
from rayhelm.validation.rules.images import check_reference


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file",
        metavar="FILE",
        help="chart values, a RayCluster, RayService or RayJob, a `ray up` file, or - for stdin",
    )
    parser.add_argument("--to", choices=FORMATS, default="values", help="values by default")
    parser.add_argument("--image", type=_image, help="move every pod type to this Ray image")
    parser.add_argument("--name", help="the cluster's name; by default the file's own, or ray")
    parser.add_argument("-n", "--namespace", help="the manifests' namespace, over the file's own")


def run(args: argparse.Namespace) -> int:
    shown = "<stdin>" if args.file == "-" else args.file
    options = {"image": args.image, "name": args.name, "namespace": args.namespace}
    try:
        translation = translate(read_file(args.file), shown, args.to, **options)
    except Refused as refusal:
        print(refusal, file=sys.stderr)
        return 1
    # Helm reads UTF-8, whatever the terminal does.
    sys.stdout.buffer.write(translation.text.encode())
    sys.stdout.flush()
    for note in translation.notes:
        print(note, file=sys.stderr)
    return 0


def _image(reference: str) -> str:
    for finding in check_reference((), reference):
        if finding.is_error:
            raise argparse.ArgumentTypeError(finding.message)
    return reference
