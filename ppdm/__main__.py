"""`python -m ppdm` is the `ppdm` command."""

from ppdm.cli.main import main

if __name__ == "__main__":
    main()
