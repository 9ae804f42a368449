# From the checkout: conda env create -f environment.yml. The Python dependencies are listed in pyproject.toml.
name: samplemore
channels:
  - conda-forge
dependencies:
  - python>=3.11,<3.14
  - pip
  - ollama=*=cpu*  # with an NVIDIA GPU, write plain `ollama`
  - pip:
      - --editable .
