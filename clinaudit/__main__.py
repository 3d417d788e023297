import sys

from clinaudit.cli import main

sys.exit(main())
