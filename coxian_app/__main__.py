"""`python -m coxian_app`: the same as `coxian`."""

import sys

from coxian_app.cli import main

if __name__ == "__main__":
    sys.exit(main())
