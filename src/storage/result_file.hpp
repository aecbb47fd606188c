#pragma once

#include <optional>

#include "storage/draft.hpp"
#include "storage/hdf5_file.hpp"
#include "storage/provenance.hpp"

namespace pansurv {

/// A dataset that the ranks fill independently. Call write inside Communicator::agree.
template <class T>
class RowWriter {
 public:
  RowWriter(const Draft& draft, Index offset, Index row_length)
      : draft_(&draft), offset_(offset), row_bytes_(row_length * Index{sizeof(T)}) {}

  void write(Range rows, const T* values) const {
    draft_->write(offset_ + rows.begin * row_bytes_, values, rows.size() * row_bytes_);
  }

 private:
  const Draft* draft_;
  Index offset_;
  Index row_bytes_;
};

/// An HDF5 result that appears whole or not at all. Every member is collective.
///
/// The root lays the file out through HDF5, and each rank writes its rows straight into the contiguous
/// datasets. That keeps clear of MPI-IO's collective writes, which hang or stay silent on a full disk.
class ResultFile {
 public:
  ResultFile(Communicator comm, const std::filesystem::path& path, Audience audience);

  /// Writes the root's archive.
  void write(const Archive& archive);

  template <class T>
  RowWriter<T> reserve(const std::string& name, const Shape& shape) {
    Index row_length = 1;
    for (std::size_t axis = 1; axis < shape.size(); ++axis) row_length *= shape[axis];
    return {*draft_, offset_of([&] { return file_->reserve<T>(name, shape); }), row_length};
  }

  /// Writes every rank's rows, one rank after another. `row_shape` is empty when a row is one value.
  template <class T>
  void write_shares(const std::string& name, const std::vector<T>& mine, Shape row_shape = {}) {
    Index rows = std::ssize(mine);
    for (const Index extent : row_shape) rows /= extent;
    const Index first = comm_.sum_before(rows);
    row_shape.insert(row_shape.begin(), comm_.sum_of(rows));
    const RowWriter<T> writer = reserve<T>(name, row_shape);
    comm_.agree([&] { writer.write({first, first + rows}, mine.data()); });
  }
  void write_shares(const std::string& name, const std::vector<std::string>& mine);

  void publish(const Provenance& provenance, const Fingerprint& fingerprint);

 private:
  Index offset_of(const std::function<Index()>& reserve_on_root);

  Communicator comm_;
  std::optional<Draft> draft_;
  std::optional<Hdf5File> file_;
};

/// Whether `path` is a whole result of the step with this fingerprint. Collective.
bool is_current(const Communicator& comm, const std::filesystem::path& path, const Fingerprint& fingerprint);

/// Publishes an archive with its checksum: a finished job, or a checkpoint. Not collective.
void save_archive(const std::filesystem::path& path, const Archive& archive, const Provenance& provenance);
/// What save_archive wrote; nothing if the file is absent or damaged. Not collective.
std::optional<Archive> load_archive(const std::filesystem::path& path);

}  // namespace pansurv
