"""`rayhelm completion`: the script that has a shell ask us at each Tab."""

import argparse

from argcomplete.shell_integration import shellcode

_SETUP = """\
To turn completion on, add this line to the shell's file:
  ~/.bashrc                   eval "$(rayhelm completion bash)"
  ~/.zshrc, after compinit    eval "$(rayhelm completion zsh)"
  ~/.config/fish/config.fish  rayhelm completion fish | source

`kubectl rayhelm` needs only kubectl's own completion."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.epilog = _SETUP
    parser.add_argument("shell", choices=["bash", "zsh", "fish"], help="the shell that you use")


def run(args: argparse.Namespace) -> int:
    # With its defaults, bash would offer files wherever there is no name to offer.
    print(shellcode(["rayhelm"], shell=args.shell, use_defaults=False))
    return 0
