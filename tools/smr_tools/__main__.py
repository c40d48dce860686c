"""Lets `python -m smr_tools` run the `smr` command."""

from smr_tools.cli import main

if __name__ == "__main__":
    main()
