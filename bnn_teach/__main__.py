"""`python -m bnn_teach` is `bnn-teach`, for when the command is not on the PATH."""

from bnn_teach._classroom.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
