# The conda package: the program for every x86-64 processor, with Parquet, and the Python package.
# jobs/conda/build.sh builds it.
package:
  name: pansurv
  version: 0.1.0

source:
  path: ../..

build:
  number: 0
  script:
    - cmake -S . -B build -G Ninja $CMAKE_ARGS -DPANSURV_TESTS=OFF -DCMAKE_REQUIRE_FIND_PACKAGE_Parquet=ON
      -DMPIEXEC_EXECUTABLE=$PREFIX/bin/mpirun -DPANSURV_OTHER_CPUS=${{ env.get("PANSURV_OTHER_CPUS", default="ON") }}
    - cmake --build build --parallel ${{ env.get("CMAKE_BUILD_PARALLEL_LEVEL", default="2") }}
    - cmake --install build --strip
    # pip installs the report's command under the same name.
    - rm $PREFIX/bin/pansurv-report
    - $PYTHON -m pip install . --no-deps --no-build-isolation

requirements:
  build:
    - ${{ compiler("c") }}
    - ${{ compiler("cxx") }}
    - sysroot_linux-64 2.28.*
    - cmake >=3.22
    - ninja
    - pkg-config
  host:
    - openmpi
    - petsc >=3.18 real_*
    - hdf5 * mpi_openmpi_*
    - eigen
    - onednn
    - libboost-devel
    - fmt
    - zlib
    - xxhash
    - fast_float
    - libdeflate
    - zstd
    - libsqlite
    - muparser
    - isa-l
    - libutf8proc
    - libarrow
    - libparquet
    - python 3.12.*
    - pip
    - setuptools
    - wheel
    # These share libraries with the program, whose versions must suit both.
    - h5py
    - matplotlib-base
  run:
    - ${{ pin_compatible("onednn") }}
    - python
    - h5py
    - matplotlib-base >=3.6
    - networkx >=2.8
    - numpy
    - pandas >=1.5
    - scikit-learn
    - scipy

tests:
  - script:
      - pansurv run $PREFIX/share/pansurv/input/demo.ini --simulate.participants=3000 --output=results
      - pansurv-report results
      - python -c "import pansurv"

about:
  summary: Predicts every disease at once from a biobank
