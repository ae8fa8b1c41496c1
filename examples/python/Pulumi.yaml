name: eksroll-python
description: A node group that is replaced without an outage, and a workload on it.
runtime:
  name: python
  options:
    toolchain: pip
    virtualenv: venv
