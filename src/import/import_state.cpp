#include "import/import_state.hpp"

#include <algorithm>

#include "parallel/progress.hpp"

namespace pansurv {

ImportState::ImportState(const Communicator& ranks, const ImportPlan& keys)
    : comm(ranks), plan(keys), showcase(ranks, keys.ukb) {
  const auto& p = plan.participants;
  tables.push_back(open(p, p.file));
  tables.front().set_defines_people();
  for (const Path& path : p.join) tables.push_back(open(p, path));
}

void ImportState::remove_people(const std::vector<char>& remove, const std::string& reason) {
  const Path& file = plan.participants.file;
  const Index removed = roster.remove(remove);
  log.count("participants", file, "rows dropped: " + reason, removed);
  if (removed > 0) say(comm, "participants: {} left out: {}", removed, reason);
  if (roster.size() == 0)
    bad_input("{}: no participants are left (the last were dropped: {}); check the study's keys",
              file.string(), reason);
}

void ImportState::keep_people(std::vector<int> present, const std::string& reason) {
  comm.sum(present);
  std::vector<char> absent(present.size());
  std::ranges::transform(present, absent.begin(), [](int count) { return count == 0; });
  remove_people(absent, reason);
}

TimeReader::TimeReader(const ImportState& state, const Table& table, const std::vector<int>& columns)
    : table_(&table),
      dates_(state.plan.has_dates()),
      order_(dates_ ? table.date_order(state.comm, columns) : DateOrder::unknown),
      days_per_unit_(state.plan.needs.time.days_per_unit()) {}

double TimeReader::operator()(const Row& row, int column, std::string_view cell) const {
  if (dates_) return table_->date(row, column, cell, order_);
  if (cell.size() >= 8 && std::isnan(parse_number(cell)) &&
      !std::isnan(parse_date(cell, DateOrder::day_first)))
    table_->reject(row.offset(), column,
                   shown(cell) + " is a date; name the baseline dates in participants.baseline");
  const double days = table_->number(row, column, cell) * days_per_unit_;
  constexpr double longest = 1e7;
  if (std::abs(days) > longest) {
    table_->reject(row.offset(), column,
                   shown(cell) +
                       " is too long for a time since baseline; check time.unit, and if it is a date, "
                       "set participants.baseline");
  }
  return days;
}

bool is_one_of(const Table& table, std::string_view cell, const Words& values) {
  const double number = parse_number(cell, table.decimal_mark());
  return is_among(cell, values) ||
         std::ranges::any_of(values, [&](const std::string& value) { return parse_number(value) == number; });
}

double read_flag(const Table& table, const Row& row, int column, std::string_view cell,
                 const Words& true_values, const char* key) {
  if (table.is_missing(cell)) return not_a_number;
  if (!true_values.empty()) return is_one_of(table, cell, true_values) ? 1 : 0;
  if (cell == "0" || cell == "1") return cell[0] - '0';
  static const Words yes = {"1", "yes", "y", "true", "t"};
  static const Words no = {"0", "no", "n", "false", "f"};
  if (is_one_of(table, cell, yes)) return 1;
  if (is_one_of(table, cell, no)) return 0;
  table.reject(row.offset(), column,
               fmt::format("{} is neither 0 nor 1; correct it, or list the values that mean yes under {}",
                           shown(cell), key));
}

Words sorted_union(const Communicator& comm, const Words& mine) {
  Words all = comm.gather_all(mine);
  std::ranges::sort(all);
  all.erase(std::unique(all.begin(), all.end()), all.end());
  return all;
}

int position_in(const Words& texts, const std::string& text) {
  return static_cast<int>(std::ranges::lower_bound(texts, text) - texts.begin());
}

}  // namespace pansurv
