"""`python -m fastrnn` is the `fastrnn` command."""

from ._cli import main

if __name__ == "__main__":
    main(prog_name="fastrnn")
