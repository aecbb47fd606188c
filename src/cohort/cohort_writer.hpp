#pragma once

#include <deque>
#include <variant>

#include "cohort/cohort.hpp"
#include "storage/result_file.hpp"

namespace pansurv {

/// The columns of one feature group, or the annotations, being written. Any rank may write any rows, each row
/// once, inside Communicator::agree.
class GroupWriter {
 public:
  /// `values` is row-major, [rows, columns], of the type that the group was added with.
  template <class Stored>
  void write(Range rows, const Stored* values);

 private:
  friend class CohortWriter;
  using Destination = std::variant<RowWriter<float>, RowWriter<double>>;
  GroupWriter(std::string group, std::vector<Column> columns, Destination destination);

  std::string group_;
  std::vector<Column> columns_;
  Destination destination_;
  std::vector<std::uint64_t> checksums_;
};

/// Writes cohort.h5. Every member is collective.
class CohortWriter {
 public:
  CohortWriter(const Communicator& comm, const std::filesystem::path& path, Index people);

  /// Stored is double or float. The group "" holds the annotations.
  template <class Stored>
  GroupWriter& add_group(const std::string& group, std::vector<Column> columns);

  /// Each rank passes a consecutive share of the people, in rank order; a share may be empty.
  void write_people(const std::vector<std::string>& ids, const FollowUp& follow_up,
                    const std::vector<Outcome>& outcomes);

  /// For datasets of the caller's own.
  ResultFile& file() { return file_; }
  void publish(const Provenance& provenance, const Fingerprint& fingerprint);

 private:
  Communicator comm_;
  ResultFile file_;
  Index people_;
  std::deque<GroupWriter> groups_;
};

}  // namespace pansurv
