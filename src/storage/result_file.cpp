#include "storage/result_file.hpp"

#include "core/build_stamp.hpp"

namespace pansurv {

ResultFile::ResultFile(Communicator comm, const std::filesystem::path& path, Audience audience)
    : comm_(std::move(comm)) {
  comm_.on_root([&] {
    draft_.emplace(path, audience);
    file_.emplace(Hdf5File::create(draft_->path(), path));
  });
  comm_.agree([&] {
    if (!comm_.is_root()) draft_.emplace(path);
  });
}

void ResultFile::write(const Archive& archive) {
  comm_.on_root([&] { file_->write(archive); });
}

Index ResultFile::offset_of(const std::function<Index()>& reserve_on_root) {
  Index offset = 0;
  comm_.on_root([&] { offset = reserve_on_root(); });
  comm_.broadcast(offset);
  return offset;
}

void ResultFile::write_shares(const std::string& name, const std::vector<std::string>& mine) {
  const Index size = comm_.max_of(longest_text(mine));
  const Index first = comm_.sum_before(std::ssize(mine));
  const Shape shape{comm_.sum_of(std::ssize(mine))};
  const RowWriter<char> writer(
      *draft_, offset_of([&] { return file_->reserve<std::string>(name, shape, size); }), size);
  comm_.agree([&] { writer.write({first, first + std::ssize(mine)}, padded_texts(mine, size).data()); });
}

void ResultFile::publish(const Provenance& provenance, const Fingerprint& fingerprint) {
  comm_.agree([&] {
    if (!comm_.is_root()) draft_->sync();
  });
  comm_.on_root([&] {
    file_->set_attribute("format_version", format_version);
    file_->set_attribute("version", build_stamp().version);
    file_->set_attribute("commit", build_stamp().commit);
    file_->set_attribute("libraries", library_versions());
    file_->set_attribute("ranks", provenance.ranks);
    file_->set_attribute("study", provenance.study);
    file_->set_attribute("input_checksums", provenance.input_checksums);
    file_->set_attribute("fingerprint", fingerprint.text());
    file_->close();
    draft_->publish();
  });
}

bool is_current(const Communicator& comm, const std::filesystem::path& path, const Fingerprint& fingerprint) {
  bool current = false;
  if (comm.is_root()) {
    try {
      current = Hdf5File::open(path).attribute("fingerprint") == fingerprint.text();
    } catch (const Error&) {
      current = false;  // Absent or damaged: the step is simply redone.
    }
  }
  comm.broadcast(current);
  return current;
}

void save_archive(const std::filesystem::path& path, const Archive& archive, const Provenance& provenance) {
  ResultFile file(Communicator::self(), path, Audience::study_team);
  file.write(archive);
  file.publish(provenance, archive.fingerprint());
}

std::optional<Archive> load_archive(const std::filesystem::path& path) {
  try {
    const Hdf5File file = Hdf5File::open(path);
    Archive archive = file.read_archive();
    if (file.attribute("fingerprint") == archive.fingerprint().text()) return archive;
    return std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace pansurv
