"""`python -m populax` is the `populax` command."""

from populax._src.cli.app import main

main()
