#include "cohort/cohort.hpp"

#include <algorithm>
#include <array>
#include <optional>

#include "core/text.hpp"
#include "core/timing.hpp"

namespace pansurv {
namespace {

/// Columns that are consecutive both in a stored table and in the caller's array.
struct Run {
  Index from, to, length;
};

/// What read_columns wants from one stored table.
struct Request {
  std::span<const Index> rows;
  std::vector<Run> runs;
  Index width;
  double* values;
};

/// Calls load(Range) for stretches of stored rows, then copy(row within the stretch, destination) for each
/// wanted one. Whole rows in one contiguous read beat a strided selection, even when few of them are wanted.
template <class Load, class Copy>
void for_stretches(const Request& request, Index stretch, Load load, Copy copy) {
  const std::span<const Index> rows = request.rows;
  for (auto next = rows.begin(); next != rows.end();) {
    const auto stop = std::lower_bound(next, rows.end(), *next + stretch);
    const Range covered{*next, *(stop - 1) + 1};
    load(covered);
    for (; next != stop; ++next)
      copy(*next - covered.begin, request.values + (next - rows.begin()) * request.width);
  }
}

template <class Stored, class CopyRun>
void read_stored_rows(const Hdf5File& file, const std::string& dataset, const Request& request,
                      CopyRun copy_run) {
  const Index width = file.shape(dataset).at(1);
  const Index stretch = std::max<Index>(1, (1 << 17) / width);
  static thread_local std::vector<Stored> stored;
  stored.resize(stretch * width);
  for_stretches(
      request, stretch,
      [&](Range covered) {
        file.read_block(dataset, covered, {0, width}, stored.data());
      },
      [&](Index row, double* to) {
        for (const Run& run : request.runs) copy_run(&stored[row * width], run, to + run.to);
      });
}

template <class Stored>
void read_dense(const Hdf5File& file, const std::string& dataset, const Request& request) {
  read_stored_rows<Stored>(file, dataset, request, [](const Stored* row, const Run& run, double* to) {
    std::copy_n(row + run.from, run.length, to);
  });
}

void read_calls(const Hdf5File& file, const std::string& dataset, const Request& request) {
  read_stored_rows<std::uint8_t>(file, dataset, request,
                                 [](const std::uint8_t* row, const Run& run, double* to) {
                                   constexpr std::array<double, 4> copies = {0, 1, 2, not_a_number};
                                   for (Index j = run.from; j < run.from + run.length; ++j)
                                     *to++ = copies[(row[j / 4] >> (j % 4 * 2)) & 3];
                                 });
}

/// A stretch of the rows of a sparse table.
class StoredNonzeros {
 public:
  static constexpr Index most_rows = 8192;

  StoredNonzeros(const Hdf5File& file, const std::string& table, Range rows)
      : rows_(rows),
        first_(file.read_rows<Index>(table + "/first", Range{rows.begin, rows.end + 1})),
        columns_(file.read_rows<int>(table + "/ones", Range{first_.front(), first_.back()})) {
    if (file.has(table + "/amounts"))
      amounts_ = file.read_rows<double>(table + "/amounts", Range{first_.front(), first_.back()});
  }

  /// Calls visit(place, value) for each cell of a row whose stored column has a place of 0 or more.
  template <class Visit>
  void for_cells(Index row, const std::vector<int>& places, const Visit& visit) const {
    const Index i = row - rows_.begin;
    for (Index cell = first_[i] - first_.front(); cell < first_[i + 1] - first_.front(); ++cell) {
      const auto column = static_cast<std::size_t>(columns_[cell]);
      if (column < places.size() && places[column] >= 0)
        visit(places[column], amounts_.empty() ? 1 : amounts_[cell]);
    }
  }

 private:
  Range rows_;
  std::vector<Index> first_;
  std::vector<int> columns_;
  std::vector<double> amounts_;
};

void read_indicators(const Hdf5File& file, const std::string& table, const Request& request) {
  std::vector<int> places;
  std::vector<std::pair<Index, Index>> repeats;
  for (const Run& run : request.runs) {
    places.resize(std::max<std::size_t>(places.size(), run.from + run.length), -1);
    for (Index j = 0; j < run.length; ++j) {
      int& place = places[run.from + j];
      if (place >= 0) repeats.emplace_back(place, run.to + j);
      if (place < 0) place = static_cast<int>(run.to + j);
    }
  }
  std::optional<StoredNonzeros> stored;
  Index first_row = 0;
  for_stretches(
      request, StoredNonzeros::most_rows,
      [&](Range covered) {
        stored.emplace(file, table, covered);
        first_row = covered.begin;
      },
      [&](Index row, double* to) {
        for (const Run& run : request.runs) std::fill_n(to + run.to, run.length, 0.0);
        stored.value().for_cells(first_row + row, places,
                                 [to](int place, double value) { to[place] = value; });
        for (const auto& [from, again] : repeats) to[again] = to[from];
      });
}

}  // namespace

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

SparseCells ColumnSource::read_nonzeros(std::span<const Index> /*rows*/,
                                        std::span<const Index> /*columns*/) const {
  fail("dense columns were read as sparse ones; this is a fault of pansurv");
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

  std::map<std::string, Index> parts;
  for (const std::string& group : file_.read<std::string>("groups")) {
    const std::string table = table_path(group, parts[group]++);
    const auto names = file_.read<std::string>(table + "/columns");
    const auto categorical = file_.read<std::uint8_t>(table + "/categorical");
    const auto first_level = file_.read<Index>(table + "/first_level");
    const auto levels = file_.read<std::string>(table + "/levels");
    const auto checksums = file_.read<std::uint64_t>(table + "/checksum");
    const auto fields = file_.read<int>(table + "/field");
    const auto codings = file_.read<int>(table + "/coding");
    const auto value_types = file_.read<int>(table + "/value_type");
    const bool is_sparse = file_.has(table + "/ones");
    for (Index j = 0; j < std::ssize(names); ++j) {
      outline_.columns.push_back({names[j],
                                  group,
                                  categorical[j] != 0,
                                  {levels.begin() + first_level[j], levels.begin() + first_level[j + 1]},
                                  checksums[j],
                                  fields[j],
                                  codings[j],
                                  static_cast<ValueType>(value_types[j])});
      places_.push_back({std::ssize(tables_), j, is_sparse && categorical[j] == 0});
    }
    tables_.push_back(table);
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

void Cohort::read_table(Index table, std::span<const Index> rows, std::span<const Index> columns,
                        double* values) const {
  Request request{rows, {}, std::ssize(columns), values};
  std::vector<Run>& runs = request.runs;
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

  const std::string& path = tables_[table];
  if (file_.has(path + "/calls")) {
    read_calls(file_, path + "/calls", request);
  } else if (file_.has(path + "/ones")) {
    read_indicators(file_, path, request);
  } else if (file_.element_size(path + "/values") == sizeof(float)) {
    read_dense<float>(file_, path + "/values", request);
  } else {
    read_dense<double>(file_, path + "/values", request);
  }
}

void Cohort::read_columns(std::span<const Index> rows, std::span<const Index> columns, double* values) const {
  const Timed timed(Activity::reading);
  for (Index table = 0; table < std::ssize(tables_); ++table) read_table(table, rows, columns, values);
}

SparseCells Cohort::read_nonzeros(std::span<const Index> rows, std::span<const Index> columns) const {
  const Timed timed(Activity::reading);
  std::vector<std::vector<int>> places(tables_.size());
  for (int j = 0; j < std::ssize(columns); ++j) {
    const Place place = places_[columns[j]];
    std::vector<int>& of_table = places[place.table];
    if (std::ssize(of_table) <= place.position) of_table.resize(2 * place.position + 1, -1);
    of_table[place.position] = j;
  }
  SparseCells found;
  for (auto next = rows.begin(); next != rows.end();) {
    const auto stop = std::lower_bound(next, rows.end(), *next + StoredNonzeros::most_rows);
    std::vector<std::pair<Index, StoredNonzeros>> stored;
    for (Index table = 0; table < std::ssize(tables_); ++table) {
      if (!places[table].empty())
        stored.emplace_back(table, StoredNonzeros(file_, tables_[table], {*next, *(stop - 1) + 1}));
    }
    for (; next != stop; ++next) {
      for (const auto& [table, cells] : stored) {
        cells.for_cells(*next, places[table], [&found](int place, double value) {
          if (value != 0) found.cells.push_back({place, value});
        });
      }
      found.end_row();
    }
  }
  return found;
}

std::vector<double> Cohort::whole_column(const Communicator& comm, Index column) const {
  const Range mine = comm.share(people());
  Rows rows = places_in(mine);
  std::vector<double> values(rows.size());
  comm.agree([&] { read_columns(rows, {&column, 1}, values.data()); });
  return comm.gather_all(values);
}

}  // namespace pansurv
