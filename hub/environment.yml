# The hub's own Python, JupyterHub and its proxy. docs/hub.md has the commands, which then add the kit.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11  # the one that constraints.txt is tested on
  - configurable-http-proxy
  - pip
  - pip:
      - jupyterhub>=5.5,<6  # PyPI has its security releases before conda-forge does
      - jupyterhub-idle-culler>=1.4,<3
