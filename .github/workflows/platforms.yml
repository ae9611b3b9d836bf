# Real Windows and macOS. This workflow passes actionlint, but has not yet been run.
name: platforms

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [windows-latest, macos-latest, macos-15-intel]
        python: ["3.11", "3.14"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: python -m pip install -c constraints.txt -e ".[test]"
      - run: python -m playwright install chromium
      - name: The student's and the lecturer's commands
        run: python -m pytest -n 2 -m platforms -k native
      - name: The README's tests, and the long ones
        if: ${{ !cancelled() }}
        run: python -m pytest -n 2 -m "not (classroom or platforms or hub)"
