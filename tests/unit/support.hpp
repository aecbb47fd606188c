#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <functional>
#include <string>

#include "core/error.hpp"
#include "parallel/communicator.hpp"

namespace pansurv {

inline const Communicator& world() { return Communicator::world(); }

/// This rank's part of n test people. On three ranks, the middle one has nobody.
inline Range uneven_share(Index n) {
  if (world().size() != 3) return world().share(n);
  const Index cut = n / 3;
  return {world().rank() == 0 ? 0 : cut, world().rank() == 2 ? n : cut};
}

/// The message of the Error that `work` throws.
inline std::string error_of(const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

/// A folder that all ranks share, removed at the end of its scope. Collective.
class ScratchFolder {
 public:
  ScratchFolder() {
    std::string name = (std::filesystem::temp_directory_path() / "pansurv-test-XXXXXX").string();
    world().on_root([&] { mkdtemp(name.data()); });
    world().broadcast(name);
    path_ = name;
  }
  ~ScratchFolder() {
    MPI_Barrier(world().handle());
    std::error_code ignored;
    if (world().is_root()) std::filesystem::remove_all(path_, ignored);
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

  std::filesystem::path operator/(const std::string& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

}  // namespace pansurv
