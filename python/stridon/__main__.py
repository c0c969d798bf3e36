import sys

from stridon.cli import main

sys.exit(main())
