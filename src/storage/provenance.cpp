#include "storage/provenance.hpp"

#include <dnnl.h>
#include <hdf5.h>
#include <petscversion.h>

#include <Eigen/Core>
#include <boost/version.hpp>
#include <cerrno>
#include <cstring>
#include <fstream>

#include "core/build_stamp.hpp"
#include "core/error.hpp"
#include "core/timing.hpp"

namespace pansurv {

std::string describe_build() {
  const BuildStamp stamp = build_stamp();
  return fmt::format("pansurv {} (commit {}, CPU {})", stamp.version, stamp.commit, stamp.cpu);
}

std::string library_versions() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> mpi{};
  int length = 0;
  MPI_Get_library_version(mpi.data(), &length);
  const std::string_view mpi_text(mpi.data());
#ifdef EIGEN_VERSION_STRING
  const std::string eigen = EIGEN_VERSION_STRING;  // From version 5, whose "world" number is still 3.
#else
  const std::string eigen =
      fmt::format("{}.{}.{}", EIGEN_WORLD_VERSION, EIGEN_MAJOR_VERSION, EIGEN_MINOR_VERSION);
#endif
  const dnnl_version_t* dnnl = dnnl_version();
  return fmt::format("{}, PETSc {}.{}.{}, HDF5 {}.{}.{}, Eigen {}, oneDNN {}.{}.{}, Boost {}.{}",
                     mpi_text.substr(0, mpi_text.find_first_of(",\n")), PETSC_VERSION_MAJOR,
                     PETSC_VERSION_MINOR, PETSC_VERSION_SUBMINOR, H5_VERS_MAJOR, H5_VERS_MINOR,
                     H5_VERS_RELEASE, eigen, dnnl->major, dnnl->minor, dnnl->patch, BOOST_VERSION / 100000,
                     BOOST_VERSION / 100 % 1000);
}

Fingerprint file_checksum(const Communicator& comm, const std::filesystem::path& path) {
  constexpr Index block_size = 1 << 20;
  const Timed timed(Activity::reading);
  std::vector<std::uint64_t> sums;
  comm.agree([&] {
    std::ifstream file(path, std::ios::binary);
    if (!file) bad_input("{}: cannot read: {}", path.string(), std::strerror(errno));
    if (!std::filesystem::is_regular_file(path)) bad_input("{}: is not a regular file", path.string());
    const Range blocks =
        comm.share(divide_up(static_cast<Index>(std::filesystem::file_size(path)), block_size));
    std::vector<char> bytes(block_size);
    file.seekg(blocks.begin * block_size);
    for (Index block = blocks.begin; block < blocks.end; ++block) {
      file.read(bytes.data(), block_size);
      sums.push_back(checksum(bytes.data(), file.gcount()));
    }
  });
  return Fingerprint().add(comm.gather_all(sums));
}

Fingerprint build_fingerprint() { return Fingerprint().add(build_stamp().sources); }

}  // namespace pansurv
