# The commands of .ci/run, on three systems. Tests that need the captures or the application skip.
name: Checks

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, windows-2025, macos-15]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v6

      - name: Install what bpy loads, and a software OpenGL
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update
          sudo apt-get install -y libx11-6 libxext6 libxfixes3 libxi6 libxrender1 libxxf86vm1 \
            libxkbcommon0 libsm6 libice6 libgl1 libegl1 libegl-mesa0 libgl1-mesa-dri

      - name: Install a software OpenGL
        if: runner.os == 'Windows'
        uses: pyvista/setup-headless-display-action@v4
        with:
          pyvista: false

      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"

      - name: Lint and types
        run: python dev.py lint

      - name: Blender 5.3
        run: python dev.py test

      - name: Slow tests, on Blender 5.3
        run: python dev.py test -m "slow and not application"

      - name: Blender 5.2
        run: python dev.py test --blender 5.2 -m "blender and not application and (not slow or variant or extension)"

      # Last, since some tests on 4.5 open their files in the newer versions' environments.
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"

      - name: Blender 4.5
        run: python dev.py test --blender 4.5 -m "not application and (not slow or variant or extension)"

  zips:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: python dev.py zips
      - uses: actions/upload-artifact@v7
        with:
          name: extension
          path: dist/*.zip
          if-no-files-found: error
