"""``python -m ungrain``, the form that ``torchrun`` needs."""

from ungrain.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
