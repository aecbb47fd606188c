# Everything that pansurv needs, for a machine where you have no root. See docs/installation.md.
name: pansurv
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Build
  - c-compiler
  - cxx-compiler
  - cmake >=3.22
  - ninja
  - pkg-config
  # Libraries
  - openmpi
  - petsc >=3.18 real_*
  - hdf5 >=1.10 mpi_openmpi_*
  - eigen
  - onednn
  - libboost-devel
  - fmt
  - zlib
  - isa-l
  - libparquet
  - xxhash
  - libdeflate
  - zstd
  - libsqlite
  - muparser
  - libutf8proc
  - fast_float
  # The report
  - python >=3.11
  - h5py
  - matplotlib-base >=3.6
  - networkx >=2.8
  - pandas
  - scipy
  - scikit-learn
  # Tests
  - gtest
  - gmock
  - rapidcheck
  - pytest
  - pyarrow-core
  - pip
  - setuptools
  - wheel
  - py-xgboost
  - r-survival
  - r-cmprsk
  - r-glmnet
  - r-sandwich
  - r-hdf5r
