#include "storage/draft.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <fstream>
#include <sstream>

#include "core/error.hpp"
#include "core/timing.hpp"

namespace pansurv {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view draft_suffix = ".pansurv-draft";

fs::path draft_path(const fs::path& target) {
  return target.parent_path() / fmt::format(".{}{}", target.filename().string(), draft_suffix);
}

[[noreturn]] void cannot_write(const fs::path& path, int error) {
  bad_input("{}: cannot write: {}; {}", path.string(), std::strerror(error),
            error == ENOSPC || error == EDQUOT || error == EFBIG
                ? "make room and run again"
                : "check the permissions, or choose another output folder");
}

void make_folder(const fs::path& folder) {
  std::error_code error;
  if (!folder.empty()) fs::create_directories(folder, error);
  if (error) cannot_write(folder, error.value());
}

}  // namespace

Draft::Draft(const fs::path& target, Audience audience)
    : target_(target), path_(draft_path(target)), owned_(true) {
  make_folder(target.parent_path());
  // A new file, not a truncated one: a rank of a killed run may still hold the old one open.
  unlink(path_.c_str());
  descriptor_ = open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL, audience == Audience::anyone ? 0666 : 0660);
  require(descriptor_ >= 0);
}

Draft::Draft(const fs::path& target)
    : target_(target), path_(draft_path(target)), descriptor_(open(path_.c_str(), O_WRONLY)) {
  require(descriptor_ >= 0);
}

Draft::~Draft() {
  close(descriptor_);
  if (owned_) unlink(path_.c_str());
}

void Draft::require(bool succeeded) const {
  if (!succeeded) cannot_write(target_, errno);
}

void Draft::write(Index offset, const void* bytes, Index size) const {
  const Timed timed(Activity::writing);
  for (Index done = 0; done < size;) {
    const Index written =
        pwrite(descriptor_, static_cast<const char*>(bytes) + done, size - done, offset + done);
    require(written > 0);
    done += written;
  }
  // The disk starts on large writes now, instead of all at once in sync().
  if (size >= (1 << 20)) sync_file_range(descriptor_, offset, size, SYNC_FILE_RANGE_WRITE);
}

void Draft::sync() const {
  const Timed timed(Activity::writing);
  require(fsync(descriptor_) == 0);
}

void Draft::publish() {
  sync();
  require(rename(path_.c_str(), target_.c_str()) == 0);
  owned_ = false;
}

void publish_text(const fs::path& path, std::string_view text, Audience audience) {
  std::ostringstream present;
  present << std::ifstream(path).rdbuf();
  if (!text.empty() && present.view() == text) return;
  Draft draft(path, audience);
  draft.write(0, text.data(), std::ssize(text));
  draft.publish();
}

FolderLock::FolderLock(const fs::path& folder) {
  make_folder(folder);
  descriptor_ = open((folder / ".lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0660);
  if (descriptor_ < 0) cannot_write(folder, errno);
  if (lockf(descriptor_, F_TLOCK, 0) != 0) {
    const int error = errno;
    close(descriptor_);
    if (error == EACCES || error == EAGAIN) {
      bad_input("{}: another run is using this output folder; wait for it, or choose another",
                folder.string());
    }
    bad_input("{}: cannot lock the output folder: {}; choose one on a file system with POSIX locks",
              folder.string(), std::strerror(error));
  }
  // Drafts lie at most one folder down, and `output` may be a folder that holds much else.
  std::error_code ignored;
  for (fs::recursive_directory_iterator entry(folder, fs::directory_options::skip_permission_denied), end;
       entry != end; ++entry) {
    if (entry.depth() > 0 || fs::exists(entry->path() / ".lock", ignored)) entry.disable_recursion_pending();
    if (entry->path().string().ends_with(draft_suffix)) fs::remove(entry->path(), ignored);
  }
}

FolderLock::~FolderLock() { close(descriptor_); }

}  // namespace pansurv
