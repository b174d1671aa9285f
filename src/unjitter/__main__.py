"""`python -m unjitter`."""

from unjitter.cli import main

if __name__ == "__main__":
    main()
