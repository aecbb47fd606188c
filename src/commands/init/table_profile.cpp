#include "commands/init/table_profile.hpp"

#include <algorithm>
#include <cctype>

#include "core/error.hpp"
#include "core/text.hpp"
#include "import/people/people_table.hpp"

namespace pansurv {
namespace {

Words words_of_name(const std::string& name) {
  Words words(1);
  unsigned char last = 0;
  for (const unsigned char c : name) {
    const bool starts = (std::isupper(c) != 0 && std::islower(last) != 0) ||
                        (std::isdigit(c) != 0) != (std::isdigit(last) != 0) || std::isalnum(c) == 0;
    if (starts) words.emplace_back();
    if (std::isalnum(c) != 0) words.back() += static_cast<char>(std::tolower(c));
    last = c;
  }
  std::erase(words, "");
  return words;
}

void summarise_values(ColumnProfile& column) {
  std::vector<double> sorted = column.values;
  column.missing = static_cast<Index>(std::erase_if(sorted, [](double x) { return std::isnan(x); }));
  if (sorted.empty()) column.kind = ColumnProfile::Kind::empty;
  if (sorted.empty()) return;
  std::sort(sorted.begin(), sorted.end());
  column.lowest = sorted.front();
  column.highest = sorted.back();
  column.mean = std::accumulate(sorted.begin(), sorted.end(), 0.0) / static_cast<double>(sorted.size());
  column.distinct = std::unique(sorted.begin(), sorted.end()) - sorted.begin();
}

/// Settles the kind of a column whose values are so far the indices of its distinct cells.
void interpret_cells(const Table& table, int j, ColumnProfile& column) {
  using enum ColumnProfile::Kind;
  const auto convert = [&](const auto& read) {
    std::vector<double> meanings;
    for (const std::string& cell : column.levels) {
      if (std::isnan(meanings.emplace_back(read(cell)))) return false;
    }
    for (double& value : column.values)
      value = std::isnan(value) ? value : meanings[static_cast<std::size_t>(value)];
    return true;
  };
  const auto day_in = [](DateOrder order) {
    return [order](std::string_view cell) {
      return looks_like_date(cell) ? std::fmin(parse_date(cell, order), parse_short_date(cell, order, 1935))
                                   : not_a_number;
    };
  };
  const auto is_either_order = [&](std::string_view cell) {
    return std::isnan(parse_date(cell)) && !std::isnan(day_in(DateOrder::month_first)(cell));
  };
  if (convert([&](std::string_view cell) { return table.as_number(j, cell); })) {
    column.kind = number;
  } else if (convert(day_in(DateOrder::day_first))) {
    column.kind = date;
    column.has_ambiguous_dates = std::ranges::all_of(column.levels, is_either_order);
  } else if (convert(day_in(DateOrder::month_first))) {
    column.kind = date;
  } else {
    const Index numbers = std::ranges::count_if(column.levels, resembles_number);
    column.kind = numbers > 10 && 2 * numbers > std::ssize(column.levels) ? mixed : text;
  }
  if (column.kind == number || column.kind == date) column.levels.clear();
  summarise_values(column);
}

/// The header is the first row that names an id, so that titles above it are skipped. In a table without such
/// a column that could be a row of data, with a value such as ID for Idaho.
Table open_table(const Path& file) {
  // UK Biobank's dictionary and codings have quotes that nothing closes.
  Table table(Communicator::self(), file, {.anchors = id_names(""), .literal_quotes = true});
  if (table.preamble().empty() || std::ranges::none_of(table.header(), resembles_number)) return table;
  Table from_top(Communicator::self(), file, {.literal_quotes = true});
  const bool top_is_header =
      from_top.header().size() == table.header().size() && std::ranges::count(from_top.header(), "") <= 1;
  return std::move(top_is_header ? from_top : table);
}

}  // namespace

bool ColumnProfile::is_called(const std::string& patterns) const {
  return std::ranges::any_of(split_words(patterns), [&](const std::string& pattern) {
    return std::ranges::any_of(words,
                               [&](const std::string& word) { return matches_pattern(pattern, word); });
  });
}

std::string ColumnProfile::label(double value) const {
  if (kind == Kind::date) return date_text(value);
  return levels.empty() ? fmt::format("{}", value) : levels[static_cast<std::size_t>(value)];
}

TableProfile::TableProfile(const Path& file) : path(file) {
  const Table table = open_table(file);
  columns.resize(table.header().size());
  const Index most_rows = std::clamp<Index>(4'000'000 / std::ssize(columns), 200, 200'000);
  std::vector<CellMap<int>> level_of(columns.size());
  try {
    table.read_all([&](const Row& row) {
      for (int j = 0; j < std::ssize(columns); ++j) {
        ColumnProfile& column = columns[j];
        column.values.push_back(not_a_number);
        if (table.is_missing(row[j])) continue;
        const auto [entry, fresh] = level_of[j].try_emplace(std::string(row[j]), column.levels.size());
        if (fresh) column.levels.push_back(entry->first);
        column.values.back() = entry->second;
      }
      // Only an error can end a scan early.
      if (++rows == most_rows) fail("enough rows");
    });
  } catch (const Error&) {
    if (rows < most_rows) throw;
    is_whole = false;
  }
  for (int j = 0; j < std::ssize(columns); ++j) {
    columns[j].name = table.header()[j];
    columns[j].words = words_of_name(columns[j].name);
    interpret_cells(table, j, columns[j]);
  }
}

const ColumnProfile* TableProfile::find(const std::string& name) const {
  const auto found =
      std::ranges::find_if(columns, [&](const auto& c) { return equal_ignoring_case(c.name, name); });
  return found == columns.end() ? nullptr : &*found;
}

std::string TableProfile::stem() const {
  const std::string name = lower_case((path.has_filename() ? path : path.parent_path()).filename().string());
  return name.substr(0, name.find('.'));
}

void TableProfile::keep_rows(const ColumnProfile& column, double value) {
  const std::vector<double> keys = column.values;
  for (ColumnProfile& other : columns) {
    rows = 0;
    for (std::size_t i = 0; i < keys.size(); ++i) {
      if (keys[i] == value) other.values[rows++] = other.values[i];
    }
    other.values.resize(rows);
    summarise_values(other);
  }
}

double correlation_of(const std::vector<double>& a, const std::vector<double>& b) {
  double count = 0, mean_a = 0, mean_b = 0, squares_a = 0, squares_b = 0, products = 0;
  for (std::size_t i = 0; i < a.size() && a.size() == b.size(); ++i) {
    if (std::isnan(a[i]) || std::isnan(b[i])) continue;
    const double step_a = a[i] - mean_a;
    const double step_b = b[i] - mean_b;
    mean_a += step_a / ++count;
    mean_b += step_b / count;
    squares_a += step_a * (a[i] - mean_a);
    squares_b += step_b * (b[i] - mean_b);
    products += step_a * (b[i] - mean_b);
  }
  return squares_a > 0 && squares_b > 0 ? products / std::sqrt(squares_a * squares_b) : 0;
}

}  // namespace pansurv
