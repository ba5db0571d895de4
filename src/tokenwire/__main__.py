"""`python -m tokenwire`."""

from .cli import main

raise SystemExit(main())
