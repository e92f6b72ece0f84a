"""`python -m hingefit` is the `hingefit` command."""

from hingefit.cli import main

if __name__ == "__main__":
    main()
