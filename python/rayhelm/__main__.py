import sys

from rayhelm.cli.main import main

sys.exit(main())
