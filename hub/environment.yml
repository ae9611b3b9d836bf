# The hub's own Python, JupyterHub and its proxy. docs/hub.md has the commands, which then add the kit.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11  # the one that constraints.txt is tested on
  - jupyterhub=5.4
  - pip
  - pip:
      - jupyterhub-idle-culler>=1.4,<3
