#include "cohort/cohort.hpp"

#include <algorithm>
#include <numeric>

#include "core/text.hpp"
#include "core/timing.hpp"

namespace pansurv {

Index CohortOutline::column_named(const std::string& name, const std::string& where) const {
  std::vector<std::string> names;
  names.reserve(columns.size());
  for (const Column& column : columns) names.push_back(column.name);
  auto found = std::ranges::find(names, name);
  if (found == names.end()) found = std::ranges::find(names, lower_case(name), lower_case);
  if (found == names.end())
    bad_input("{}: there is no column '{}'; {}", where, name, suggest_nearest(name, names));
  return found - names.begin();
}

Cohort::Cohort(const Communicator& comm, const std::filesystem::path& path)
    : file_(Hdf5File::open(path, comm)) {
  comm.agree([&] { read_outline(); });
}

void Cohort::read_outline() {
  file_.require_known_format();
  outline_.people = file_.shape("id").at(0);
  id_checksum_ = file_.read<std::uint64_t>("participants/id_checksum").at(0);
  demography_checksum_ = file_.read<std::uint64_t>("participants/demography_checksum").at(0);

  const Archive outcomes = file_.read_archive("outcomes");
  exit_class_ = outcomes.get<int>("class");
  for (std::size_t k = 0; k < exit_class_.size(); ++k) {
    outline_.outcomes.push_back(
        {outcomes.get<std::string>("name")[k], outcomes.get<std::string>("description")[k],
         outcomes.get<std::string>("category")[k], outcomes.get<std::uint64_t>("checksum")[k]});
  }

  for (const std::string& group : file_.read<std::string>("groups")) {
    const std::string table = table_path(group);
    const auto names = file_.read<std::string>(table + "/columns");
    const auto categorical = file_.read<std::uint8_t>(table + "/categorical");
    const auto first_level = file_.read<Index>(table + "/first_level");
    const auto levels = file_.read<std::string>(table + "/levels");
    const auto checksums = file_.read<std::uint64_t>(table + "/checksum");
    for (Index j = 0; j < std::ssize(names); ++j) {
      outline_.columns.push_back({names[j],
                                  group,
                                  categorical[j] != 0,
                                  {levels.begin() + first_level[j], levels.begin() + first_level[j + 1]},
                                  checksums[j]});
      places_.push_back({std::ssize(tables_), j});
    }
    tables_.push_back(table + "/values");
  }
}

std::vector<std::string> Cohort::ids(std::span<const Index> rows) const {
  return file_.read_rows<std::string>("id", rows);
}

FollowUp Cohort::follow_up(std::span<const Index> rows, std::span<const Index> outcomes) const {
  const Timed timed(Activity::reading);
  FollowUp f;
  f.classes = static_cast<int>(file_.shape("participants/exit").at(1));
  f.entry = file_.read_rows<double>("participants/entry", rows);
  f.exit = file_.read_rows<double>("participants/exit", rows);
  f.age = file_.read_rows<double>("participants/age", rows);
  f.male = file_.read_rows<double>("participants/male", rows);
  f.death = file_.read_rows<double>("participants/death", rows);
  std::vector<int> renumbered(exit_class_.size(), -1);
  for (const Index k : outcomes) {
    renumbered[k] = static_cast<int>(f.exit_class.size());
    f.exit_class.push_back(exit_class_[k]);
  }

  for_blocks(std::ssize(rows), 8192, [&](Range block) {
    const Index first_row = rows[block.begin];
    const auto first = file_.read_rows<Index>("records/first", Range{first_row, rows[block.end - 1] + 2});
    const Range stored{first.front(), first.back()};
    const auto outcome = file_.read_rows<int>("records/outcome", stored);
    const auto status = file_.read_rows<std::uint8_t>("records/status", stored);
    const auto time = file_.read_rows<double>("records/time", stored);
    for (const Index row : rows.subspan(block.begin, block.size())) {
      for (Index r = first[row - first_row] - stored.begin; r < first[row - first_row + 1] - stored.begin;
           ++r) {
        const int k = renumbered.at(outcome[r]);
        if (k >= 0) f.records.push_back({k, static_cast<Status>(status[r]), time[r]});
      }
      f.first_record.push_back(std::ssize(f.records));
    }
  });
  return f;
}

template <class Stored>
void Cohort::read_table(Index table, std::span<const Index> rows, std::span<const Index> columns,
                        double* values) const {
  // Consecutive columns are copied as one run.
  struct Run {
    Index from, to, length;
  };
  std::vector<Run> runs;
  for (Index j = 0; j < std::ssize(columns); ++j) {
    const Place place = places_[columns[j]];
    if (place.table != table) continue;
    if (runs.empty() || runs.back().from + runs.back().length != place.position ||
        runs.back().to + runs.back().length != j) {
      runs.push_back({place.position, j, 0});
    }
    ++runs.back().length;
  }
  if (runs.empty()) return;

  // Whole rows in one contiguous read beat a strided selection, even when few of them are wanted.
  const Index width = file_.shape(tables_[table]).at(1);
  const Index stretch = std::max<Index>(1, (1 << 17) / width);
  static thread_local std::vector<Stored> stored;
  stored.resize(stretch * width);
  for (auto next = rows.begin(); next != rows.end();) {
    const auto stop = std::lower_bound(next, rows.end(), *next + stretch);
    const Range covered{*next, *(stop - 1) + 1};
    file_.read_block(tables_[table], covered, {0, width}, stored.data());
    for (; next != stop; ++next) {
      const Stored* from = &stored[(*next - covered.begin) * width];
      double* to = values + (next - rows.begin()) * std::ssize(columns);
      for (const Run& run : runs) std::copy_n(from + run.from, run.length, to + run.to);
    }
  }
}

void Cohort::read_columns(std::span<const Index> rows, std::span<const Index> columns, double* values) const {
  const Timed timed(Activity::reading);
  for (Index table = 0; table < std::ssize(tables_); ++table) {
    if (file_.element_size(tables_[table]) == sizeof(float)) {
      read_table<float>(table, rows, columns, values);
    } else {
      read_table<double>(table, rows, columns, values);
    }
  }
}

std::vector<double> Cohort::whole_column(const Communicator& comm, Index column) const {
  const Range mine = comm.share(people());
  Rows rows(mine.size());
  std::iota(rows.begin(), rows.end(), mine.begin);
  std::vector<double> values(rows.size());
  comm.agree([&] { read_columns(rows, {&column, 1}, values.data()); });
  return comm.gather_all(values);
}

}  // namespace pansurv
