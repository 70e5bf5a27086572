"""`rayhelm validate`: every finding at once, without Helm or a cluster."""

import argparse
import sys

from rayhelm.cli.support.file_arguments import add_files_argument
from rayhelm.sdk.files import DEFAULT_RELEASE, load
from rayhelm.validation.findings import findings_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_files_argument(parser)
    parser.add_argument(
        "-o", "--output", choices=["text", "json"], default="text", help="text by default"
    )
    parser.add_argument(
        "--release",
        metavar="NAME",
        default=DEFAULT_RELEASE,
        help="the Helm release, which names the cluster unless `clusters` does",
    )


def run(args: argparse.Namespace) -> int:
    findings = load(args.files, args.release, for_helm=True).findings
    errors = sum(finding.is_error for finding in findings)
    if args.output == "json":
        print(findings_json(findings))
    else:
        for finding in findings:
            print(finding, flush=True)
        counts = {"error": errors, "warning": len(findings) - errors}
        words = (f"{n} {word}{'' if n == 1 else 's'}" for word, n in counts.items())
        print(f"{', '.join(words)}.", file=sys.stderr)
    return 1 if errors else 0
