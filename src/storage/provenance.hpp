#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "core/fingerprint.hpp"
#include "parallel/communicator.hpp"

namespace pansurv {

/// What a result file says of its origin, beside the build's own facts.
struct Provenance {
  std::string study;            ///< resolved, with every default filled in
  std::string input_checksums;  ///< a line for each input file
  int ranks = 1;
};

/// The version, commit and target CPU.
std::string describe_build();
std::string library_versions();

/// A digest of a file's bytes, the same on any number of ranks. Collective.
Fingerprint file_checksum(const Communicator& comm, const std::filesystem::path& path);

/// Where every step's fingerprint starts, so that no result of another build counts as current.
Fingerprint build_fingerprint();

}  // namespace pansurv
