#include "tables/read/table.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/text.hpp"
#include "core/timing.hpp"
#include "parameters/keys.hpp"
#include "tables/read/file_formats.hpp"
#include "tables/read/row_source.hpp"

namespace pansurv {
namespace {

constexpr const char* encoding_remedy =
    "name the file's encoding in its section, like encoding = windows-1252, or save it as UTF-8";

}  // namespace

std::string plain_column_name(std::string_view name) {
  std::string plain = lower_case(trimmed(with_plain_punctuation(name)));
  std::ranges::replace(plain, ' ', '_');
  return plain;
}

void declare_encoding(Keys& keys, std::string& encoding) {
  keys.add("encoding", encoding,
           "The encoding of this section's text tables, such as windows-1252 or utf-16. Default: utf-8.");
}

void TableOptions::declare(Keys& keys) {
  declare_encoding(keys, encoding);
  keys.choice("decimal", decimal, {"auto", "point", "comma"},
              "The decimal mark. `auto` goes by the first 1,000 rows.");
  keys.choice(
      "date_order", date_order, {"auto", "day_first", "month_first", "year_first"},
      "How to read 03/04/2010 and 10/04/23. `auto` needs a date in the table that fits one order only.");
  keys.add("two_digit_years", two_digit_years,
           "The earliest year that two digits can mean: with 1930, 29 is 2029 and 30 is 1930.")
      .at_least(1800)
      .at_most(2100)
      .unset_as("auto");
  keys.add("date_origin", date_origin,
           "Day 0 of dates that are numbers: 1899-12-30 for Excel, 1960-01-01 for SAS and Stata, 1970-01-01 "
           "for R.");
  keys.choice("letter_case", letter_case, {"ask", "ignore", "keep"},
              "Whether values that differ only in letter case, such as Yes and yes, are one (`ignore`) or "
              "two (`keep`). With `ask` they are an error. `keep` also allows `no` beside `no.`.");
  keys.add("missing_values", missing_values, "Further values that mean missing, such as -99.");
}

TableOptions TableOptions::or_else(const TableOptions& other) const {
  return {decimal == Decimal::automatic ? other.decimal : decimal,
          date_order == DateOrder::unknown ? other.date_order : date_order,
          letter_case == LetterCase::ask ? other.letter_case : letter_case,
          missing_values.empty() ? other.missing_values : missing_values,
          encoding,
          two_digit_years ? two_digit_years : other.two_digit_years,
          date_origin.empty() ? other.date_origin : date_origin};
}

Table::Table(const Communicator& comm, std::filesystem::path path, const TableShape& shape,
             TableOptions options)
    : path_(std::move(path)), options_(std::move(options)) {
  comm.agree([&] {
    source_ = format_of_table(path_) == TableFormat::text ? open_text_table(path_, shape, options_.encoding)
                                                          : open_parquet_table(path_);
    header_ = source_->header;
    if (header_.size() < shape.columns.size())
      bad_input("{}: has {} columns where {} are expected", path_.string(), header_.size(),
                shape.columns.size());
    std::ranges::copy(shape.columns, header_.begin());
    for (int j = 0; j < std::ssize(header_); ++j) by_plain_name_.emplace(plain_column_name(header_[j]), j);
    find_number_style();
  });
}

const std::vector<std::string>& Table::preamble() const { return source_->preamble; }

StoredType Table::stored_type(int column) const { return source_->stored_type(column); }

std::optional<int> Table::find(std::string_view name) const {
  std::vector<int> alike;
  std::vector<int> exact;
  for (auto [next, end] = by_plain_name_.equal_range(plain_column_name(name)); next != end; ++next) {
    alike.push_back(next->second);
    if (header_[next->second] == name) exact.push_back(next->second);
  }
  if (exact.size() == 1) return exact[0];
  if (alike.size() > 1)
    bad_input("{}: several columns are called {}; rename all but one", path_.string(), shown(name));
  return alike.empty() ? std::nullopt : std::optional(alike[0]);
}

std::optional<int> Table::find_any(const std::vector<std::string>& names) const {
  for (const std::string& name : names) {
    if (const auto found = find(name)) return found;
  }
  return std::nullopt;
}

int Table::column(const std::vector<std::string>& names, const std::string& where) const {
  if (const auto found = find_any(names)) return *found;
  if (const auto garbled = std::ranges::find_if_not(header_, is_utf8); garbled != header_.end()) {
    bad_input("{}: {} has no column '{}', and its header {} is not UTF-8; {}", where, path_.string(),
              names.at(0), shown(*garbled), encoding_remedy);
  }
  const bool row_names = !header_.empty() && header_.front().empty();
  bad_input("{}: {} has no column '{}'; {}{}", where, path_.string(), names.at(0),
            suggest_nearest(names[0], header_),
            row_names ? " (its first column has no name; to use that one, name it in the header)" : "");
}

void Table::sample(const Visit& visit) const {
  constexpr int sampled_rows = 1000;
  source_->sample(sampled_rows, visit);
}

void Table::scan(const Communicator& comm, const Visit& visit) const {
  const Timed timed(Activity::reading);
  ScanFailure failure;
  source_->scan(comm, visit, failure);
  const Index offset = failure.error ? failure.offset : std::numeric_limits<Index>::max();
  const Index earliest = -comm.max_of(-offset);
  comm.agree([&] {
    if (failure.error && offset == earliest) std::rethrow_exception(failure.error);
  });
}

std::string Table::text(const Row& row, int column, std::string_view cell) const {
  constexpr std::size_t longest = 500;
  if (cell.size() > longest)
    reject(row.offset(), column, fmt::format("{} is over {} bytes long; shorten it", shown(cell), longest));
  if (!is_utf8(cell)) reject(row.offset(), column, shown(cell) + " is not UTF-8; " + encoding_remedy);
  return std::string(cell);
}

std::string Table::place(Index offset) const { return source_->place(offset); }

void Table::reject(Index offset, int column, const std::string& message) const {
  bad_input("{}: column {}: {}", place(offset), shown(header_[column]), message);
}

void refuse_near_spelling(const Table& table, const std::string& column, std::string_view one,
                          std::string_view other) {
  if (table.options().letter_case == TableOptions::LetterCase::keep || equal_ignoring_case(one, other) ||
      loose_spelling(one) != loose_spelling(other))
    return;
  bad_input(
      "{}: column {}: {} and {} differ only in spaces, a final point or the form of a letter; write them "
      "alike, or keep them apart with letter_case = keep",
      table.path().string(), shown(column), shown(one), shown(other));
}

void require_distinct_spellings(const Table& table, const std::string& column,
                                const std::vector<std::string>& values) {
  const TableOptions::LetterCase rule = table.options().letter_case;
  if (rule == TableOptions::LetterCase::keep) return;
  CellMap<const std::string*> spellings;
  for (const std::string& value : values) {
    const std::string* other = spellings.emplace(loose_spelling(value), &value).first->second;
    refuse_near_spelling(table, column, *other, value);
    if (*other == value || rule == TableOptions::LetterCase::ignore) continue;
    bad_input("{}: column {}: {} and {} differ only in letter case; set letter_case = ignore or keep",
              table.path().string(), shown(column), shown(*other), shown(value));
  }
}

}  // namespace pansurv
