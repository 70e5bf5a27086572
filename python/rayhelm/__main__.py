import sys

from rayhelm.cli.main import program

sys.exit(program())
