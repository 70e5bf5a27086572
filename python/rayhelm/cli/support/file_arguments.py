"""Apart from the other flags, so that these commands load no Kubernetes client."""

import argparse


def add_files_argument(
    parser: argparse.ArgumentParser,
    text: str = "a values file or a manifest, or - for standard input; values merge as in Helm",
) -> None:
    parser.add_argument("files", metavar="FILE", nargs="+", help=text)
