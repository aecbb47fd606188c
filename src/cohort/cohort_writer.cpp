#include "cohort/cohort_writer.hpp"

#include <bit>
#include <cmath>

namespace pansurv {
namespace {

/// A checksum is the sum of these over the rows, so it does not depend on who wrote which.
std::uint64_t cell_checksum(Index row, std::uint64_t bits) {
  std::uint64_t mixed = bits + static_cast<std::uint64_t>(row + 1) * 0x9e3779b97f4a7c15;
  mixed = (mixed ^ (mixed >> 32)) * 0xd6e8feb86659fd93;
  mixed = (mixed ^ (mixed >> 32)) * 0xd6e8feb86659fd93;
  return mixed ^ (mixed >> 32);
}

std::uint64_t cell_checksum(Index row, double value) {
  return cell_checksum(row, std::bit_cast<std::uint64_t>(std::isnan(value) ? not_a_number : value));
}

std::uint64_t cell_checksum(Index row, double first, double second) {
  return cell_checksum(row, cell_checksum(0, first) + cell_checksum(1, second));
}

std::vector<std::uint64_t> outcome_checksums(const Communicator& comm, Index first_row, const FollowUp& f) {
  std::vector<std::uint64_t> of_class(f.classes);
  std::vector<std::uint64_t> sums(f.outcomes());
  for (Index i = 0; i < f.people(); ++i) {
    const Index row = first_row + i;
    for (int c = 0; c < f.classes; ++c)
      of_class[c] += cell_checksum(row, f.entry[i], f.exit[i * f.classes + c]);
    for (const Record& record : f.records_of(i)) {
      sums[record.outcome] += cell_checksum(-row - 2, record.time, static_cast<double>(record.status));
    }
  }
  for (Index k = 0; k < f.outcomes(); ++k) sums[k] += of_class[f.exit_class[k]];
  comm.sum(sums);
  return sums;
}

template <class Item, class T>
std::vector<T> members_of(const std::vector<Item>& items, T Item::*member) {
  std::vector<T> values;
  values.reserve(items.size());
  for (const Item& item : items) values.push_back(item.*member);
  return values;
}

Archive describe_outcomes(const std::vector<Outcome>& outcomes, const std::vector<OutcomeCounts>& counts) {
  Archive archive;
  archive.put("name", members_of(outcomes, &Outcome::name));
  archive.put("description", members_of(outcomes, &Outcome::description));
  archive.put("category", members_of(outcomes, &Outcome::category));
  archive.put("at_risk", members_of(counts, &OutcomeCounts::at_risk));
  archive.put("events", members_of(counts, &OutcomeCounts::events));
  archive.put("dead", members_of(counts, &OutcomeCounts::dead));
  archive.put("prevalent", members_of(counts, &OutcomeCounts::prevalent));
  archive.put("undated", members_of(counts, &OutcomeCounts::undated));
  archive.put("unknown", members_of(counts, &OutcomeCounts::unknown));
  archive.put("excluded", members_of(counts, &OutcomeCounts::excluded));
  archive.put("not_covered", members_of(counts, &OutcomeCounts::not_covered));
  archive.put("no_follow_up", members_of(counts, &OutcomeCounts::no_follow_up));
  archive.put("person_days", members_of(counts, &OutcomeCounts::person_days));
  return archive;
}

Archive describe_columns(const std::vector<Column>& columns) {
  std::vector<std::uint8_t> categorical;
  std::vector<Index> first_level{0};
  std::vector<std::string> levels;
  for (const Column& column : columns) {
    categorical.push_back(column.categorical ? 1 : 0);
    levels.insert(levels.end(), column.levels.begin(), column.levels.end());
    first_level.push_back(std::ssize(levels));
  }
  Archive archive;
  archive.put("columns", members_of(columns, &Column::name));
  archive.put("categorical", categorical);
  archive.put("first_level", first_level);
  archive.put("levels", levels);
  return archive;
}

}  // namespace

GroupWriter::GroupWriter(std::string group, std::vector<Column> columns, Destination destination)
    : group_(std::move(group)),
      columns_(std::move(columns)),
      destination_(destination),
      checksums_(columns_.size()) {}

template <class Stored>
void GroupWriter::write(Range rows, const Stored* values) {
  std::get<RowWriter<Stored>>(destination_).write(rows, values);
  const Index width = std::ssize(columns_);
  std::uint64_t* sums = checksums_.data();
  for (Index row = rows.begin; row < rows.end; ++row, values += width) {
#pragma omp simd
    for (Index j = 0; j < width; ++j) sums[j] += cell_checksum(row, static_cast<double>(values[j]));
  }
}
template void GroupWriter::write(Range, const float*);
template void GroupWriter::write(Range, const double*);

CohortWriter::CohortWriter(const Communicator& comm, const std::filesystem::path& path, Index people)
    : comm_(comm), file_(comm, path, Audience::study_team), people_(people) {}

template <class Stored>
GroupWriter& CohortWriter::add_group(const std::string& group, std::vector<Column> columns) {
  const auto rows = file_.reserve<Stored>(table_path(group) + "/values", {people_, std::ssize(columns)});
  return groups_.emplace_back(GroupWriter(group, std::move(columns), rows));
}
template GroupWriter& CohortWriter::add_group<float>(const std::string&, std::vector<Column>);
template GroupWriter& CohortWriter::add_group<double>(const std::string&, std::vector<Column>);

void CohortWriter::write_people(const std::vector<std::string>& ids, const FollowUp& follow_up,
                                const std::vector<Outcome>& outcomes) {
  const FollowUp& f = follow_up;
  file_.write_shares("id", ids);
  file_.write_shares("participants/entry", f.entry);
  file_.write_shares("participants/exit", f.exit, {f.classes});
  file_.write_shares("participants/age", f.age);
  file_.write_shares("participants/male", f.male);
  file_.write_shares("participants/death", f.death);

  const Index records_before = comm_.sum_before(std::ssize(f.records));
  std::vector<Index> first(f.first_record.begin() + (comm_.is_root() ? 0 : 1), f.first_record.end());
  for (Index& offset : first) offset += records_before;
  std::vector<std::uint8_t> status;
  status.reserve(f.records.size());
  for (const Record& record : f.records) status.push_back(static_cast<std::uint8_t>(record.status));
  file_.write_shares("records/first", first);
  file_.write_shares("records/outcome", members_of(f.records, &Record::outcome));
  file_.write_shares("records/status", status);
  file_.write_shares("records/time", members_of(f.records, &Record::time));

  const Index first_row = comm_.sum_before(f.people());
  std::uint64_t id_sum = 0;
  std::uint64_t demography_sum = 0;
  for (Index i = 0; i < f.people(); ++i) {
    id_sum += cell_checksum(first_row + i, checksum(ids[i].data(), ids[i].size()));
    demography_sum += cell_checksum(first_row + i, f.age[i], f.male[i]);
  }
  Archive archive;
  archive.put_scalar("participants/id_checksum", comm_.sum_of(id_sum));
  archive.put_scalar("participants/demography_checksum", comm_.sum_of(demography_sum));
  archive.insert("outcomes", describe_outcomes(outcomes, count_outcomes(comm_, f)));
  archive.put("outcomes/class", f.exit_class);
  archive.put("outcomes/checksum", outcome_checksums(comm_, first_row, f));
  file_.write(archive);
}

void CohortWriter::publish(const Provenance& provenance, const Fingerprint& fingerprint) {
  Archive archive;
  std::vector<std::string> names;
  for (GroupWriter& group : groups_) {
    comm_.sum(group.checksums_);
    archive.insert(table_path(group.group_), describe_columns(group.columns_));
    archive.put(table_path(group.group_) + "/checksum", group.checksums_);
    names.push_back(group.group_);
  }
  archive.put("groups", names);
  file_.write(archive);
  file_.publish(provenance, fingerprint);
}

}  // namespace pansurv
