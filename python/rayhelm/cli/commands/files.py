"""`rayhelm files`: a folder as values, on standard output."""

import argparse
import os
import sys
from pathlib import Path

from rayhelm.api.merge import Json
from rayhelm.convert.writers.yaml_text import yaml_text
from rayhelm.errors import RayhelmError
from rayhelm.sdk.working_dir import scan
from rayhelm.validation.rules.files import check


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="FOLDER", type=Path, help="less what git would ignore")
    owner = parser.add_mutually_exclusive_group(required=True)
    owner.add_argument("--job", metavar="JOB", help="for this entry of `jobs`")
    owner.add_argument(
        "--serve",
        nargs="?",
        const="",
        metavar="CLUSTER",
        help="for `serve`, or for that of this entry of `clusters`",
    )


def run(args: argparse.Namespace) -> int:
    folder = scan(args.folder)
    files = folder.texts()
    for finding in check((), files, None):
        raise RayhelmError(f"{finding.message} {finding.fix}")
    # Helm reads UTF-8, whatever the terminal does.
    sys.stdout.buffer.write(yaml_text([_values(args, {"files": files})]).encode())
    sys.stdout.flush()
    empty = (f"{name}, an empty folder" for name in folder.entries if name not in files)
    for each in (*folder.left_out, *empty):
        print(f"Left out {each}.", file=sys.stderr)
    for name in (name for name in files if os.access(folder.entries[name], os.X_OK)):
        print(f"{name} will not be executable, so call it by its interpreter.", file=sys.stderr)
    return 0


def _values(args: argparse.Namespace, keys: Json) -> Json:
    if args.job is not None:
        return {"jobs": {args.job: keys}}
    return {"clusters": {args.serve: {"serve": keys}}} if args.serve else {"serve": keys}
