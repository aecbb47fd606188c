#pragma once

#include <filesystem>
#include <string_view>

#include "core/numbers.hpp"

namespace pansurv {

/// Who may read a file. Participant-level files are never world-readable, whatever the umask.
enum class Audience { anyone, study_team };

/// A file being written under a temporary name. It takes its real name only when whole and on disk, so an
/// earlier version survives any failure. Unpublished, it is removed. Not collective.
class Draft {
 public:
  /// Creates the draft, and its folder if need be.
  Draft(const std::filesystem::path& target, Audience audience);
  /// Joins the draft that another rank created.
  explicit Draft(const std::filesystem::path& target);
  ~Draft();
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;

  const std::filesystem::path& path() const { return path_; }
  void write(Index offset, const void* bytes, Index size) const;
  /// Waits until this rank's writes are on disk.
  void sync() const;
  void publish();

 private:
  void require(bool succeeded) const;

  std::filesystem::path target_;
  std::filesystem::path path_;
  int descriptor_ = -1;
  bool owned_ = false;
};

/// Publishes a text file, unless it already holds this text.
void publish_text(const std::filesystem::path& path, std::string_view text,
                  Audience audience = Audience::anyone);

/// Keeps other runs out of an output folder for its lifetime, and clears away the drafts of killed runs.
/// The system releases the lock when the process ends, however it ends. Not collective.
class FolderLock {
 public:
  explicit FolderLock(const std::filesystem::path& folder);
  ~FolderLock();
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;

 private:
  int descriptor_;
};

}  // namespace pansurv
