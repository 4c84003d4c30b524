import sys

from dropstudy.cli import main

sys.exit(main())
