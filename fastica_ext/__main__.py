"""``python -m fastica_ext`` is the ``fastica-ext`` command."""

from .cli import main

if __name__ == "__main__":
    raise SystemExit(main())
