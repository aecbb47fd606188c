#include "import/people/participants.hpp"

#include <algorithm>
#include <cctype>
#include <utility>

#include "cohort/cohort_writer.hpp"
#include "core/text.hpp"
#include "import/people/cell_answers.hpp"
#include "import/people/meds.hpp"
#include "import/people/observation_periods.hpp"
#include "import/people/plausibility.hpp"
#include "import/people/start_stop_rows.hpp"
#include "parallel/progress.hpp"
#include "tables/read/identifiers.hpp"

namespace pansurv {
namespace {

/// The facts of each table. `periods` becomes the table of observation periods, if `end` names theirs.
std::vector<std::vector<FactReader::Fact>> locate_facts(const ImportState& state,
                                                        const PeopleTable*& periods) {
  const auto& p = state.plan.participants;
  std::vector<std::vector<FactReader::Fact>> facts(state.tables.size());
  const auto add = [&](Slot slot, const std::string& name, const std::string& where,
                       Instances instances = Instances::baseline) {
    if (name.empty()) return;
    const auto found = state.tables.select(name, where, instances);
    if (slot == end_slot && state.has_dates() && are_period_ends(state.tables[found.table], found.cells)) {
      periods = &state.tables[found.table];
    } else {
      facts[found.table].push_back({slot, found.cells});
    }
  };
  add(baseline_slot, p.baseline, p.at("baseline"));
  for (const std::string& name : p.end) add(end_slot, name, p.at("end"), Instances::all);
  if (!p.start.empty()) {
    const PeopleTable& first = state.tables.front();
    facts.front().push_back({start_slot, first.select(p.start, p.at("start"))});
    facts.front().push_back({end_slot, first.select(stop_column_of(state.plan), p.at("end"))});
  }
  add(provider_end_slot, p.provider, p.at("provider"));
  add(death_slot, p.death_date, p.at("death_date"), Instances::all);
  add(died_slot, p.died, p.at("died"));
  add(age_slot, p.age, p.at("age"));
  add(birth_slot, p.birth_date, p.at("birth_date"));
  add(birth_year_slot, p.birth_year, p.at("birth_year"));
  add(birth_month_slot, p.birth_month, p.at("birth_month"));
  add(male_slot, p.sex, p.at("sex"));
  add(sex_code_slot, p.sex, p.at("sex"));
  if (!p.has_end()) {
    for (const auto& outcome : state.plan.outcomes)
      add(minus_last_time_slot, outcome.time, outcome.at("time"));
  }
  return facts;
}

[[noreturn]] void reject_repeated_id(const PeopleTable& table, const std::string& id, Index first,
                                     Index second) {
  table.reject(
      second, table.id_column(),
      fmt::format("the id {} is a duplicate of the one at {}; remove a row, or choose one with `where`",
                  shown(id), table.place(first)));
}

/// The ranks' rows are interleaved if they were dealt from a compressed file.
void put_in_table_order(std::vector<PersonRow>& rows, Words& ids) {
  if (std::ranges::is_sorted(rows, {}, &PersonRow::key)) return;
  std::vector<Index> order = places_in({0, std::ssize(rows)});
  std::ranges::stable_sort(order, {}, [&](Index i) { return rows[i].key; });
  const auto reorder = [&](auto& items) {
    auto old = std::exchange(items, {});
    items.reserve(old.size());
    for (const Index i : order) items.push_back(std::move(old[i]));
  };
  reorder(rows);
  reorder(ids);
}

/// Fills the roster with the first table's people, and returns their values.
std::vector<PersonRow> read_first_table(ImportState& state, FactReader reader) {
  const PeopleTable& table = state.tables.front();
  std::vector<PersonRow> rows;
  Words ids;
  Words failed;
  table.scan(state.comm, [&](const Row& row) {
    const std::string_view id = row[table.id_column()];
    if (!table.meets_conditions(row)) {
      failed.emplace_back(id);
      return;
    }
    if (spells_missing(id))
      table.reject(row.offset(), table.id_column(), "the id is missing; fill it in or remove the row");
    if (is_rounded_number(id)) table.reject(row.offset(), table.id_column(), *state.roster.misspelling(id));
    ids.push_back(table.text(row, table.id_column(), id));
    rows.push_back(reader.read(row, row.offset()));
  });
  rows = state.comm.gather_all(rows);
  ids = state.comm.gather_all(ids);
  failed = state.comm.gather_all(failed);
  reader.conclude(state);
  restore_whole_numbers(ids);
  restore_whole_numbers(failed);
  state.log.count("participants", table.path(), "rows read", std::ssize(rows) + std::ssize(failed));
  state.log.count("participants", table.path(), "rows dropped: `where` does not hold", std::ssize(failed));
  if (rows.empty() && failed.empty())
    bad_input("{}: has no rows below its header; check the file", table.path().string());
  if (rows.empty())
    bad_input("{}: no row of {} meets this; loosen it", state.plan.participants.at("where"),
              table.path().string());

  if (!state.plan.participants.start.empty()) merge_start_stop_rows(state, rows, ids);
  put_in_table_order(rows, ids);
  Roster& roster = state.roster;
  if (const auto i = roster.fill(std::move(ids), members_of(rows, &PersonRow::key)))
    reject_repeated_id(table, roster.ids()[*i], roster[roster.find(roster.ids()[*i])].offset, rows[*i].key);
  for (const std::string& id : failed) roster.add_left_out(id);
  return rows;
}

/// Adds a joined table's values to `people`. Returns how many rows each person has in it.
std::vector<int> read_joined_table(ImportState& state, const PeopleTable& table, FactReader reader,
                                   bool may_repeat, std::vector<PersonRow>& people) {
  std::vector<PersonRow> rows;
  std::vector<int> seen(people.size());
  const RowCounts counts = table.scan_people(state.comm, state.roster, [&](const Row& row, int person) {
    rows.push_back(reader.read(row, person));
    ++seen[person];
  });
  log_rows(state.log, "participants", table.path(), counts);
  reader.conclude(state);
  if (may_repeat) {
    state.comm.sum(seen);
  } else {
    require_one_row_each(state, table, seen);
  }
  for (const PersonRow& row : state.comm.gather_all(rows)) {
    auto& values = people[row.key].values;
    for (int slot = 0; slot < slot_count; ++slot) values[slot] = std::fmin(values[slot], row.values[slot]);
  }
  return seen;
}

void complete_person(const ImportPlan& plan, double end_day, const PersonRow& row, Person& person) {
  const auto& p = plan.participants;
  const auto& v = row.values;
  person.baseline = plan.has_dates() ? v[baseline_slot] : 0;
  person.start = std::fmax(0, v[start_slot] - person.baseline);
  person.male = v[male_slot];
  double birth = v[birth_slot];
  if (!std::isnan(v[birth_year_slot])) {
    const int year = static_cast<int>(v[birth_year_slot]);
    birth = std::isnan(v[birth_month_slot]) ? day_number(year, 7, 1)
                                            : day_number(year, static_cast<int>(v[birth_month_slot]), 15);
  }
  person.age = p.age.empty() ? (person.baseline - birth) / days_per_year : v[age_slot];
  // Where only the year or month is known, an infant may seem unborn.
  if (!p.birth_year.empty() && person.age < 0 && person.age > -0.51) person.age = 0;
  if (is_zero_date(v[birth_slot]) && person.age > 100) person.age = not_a_number;

  const double closing = std::isnan(v[provider_end_slot]) ? end_day : v[provider_end_slot];
  const double death = v[died_slot] == 1 ? v[end_slot] : v[death_slot];
  double end = std::fmin(std::fmin(v[end_slot], closing), death);
  if (!p.has_end()) end = std::fmin(end, -v[minus_last_time_slot]);
  // A death whose time is missing cannot be placed.
  if (v[died_slot] == 1 && std::isnan(death)) end = not_a_number;
  person.end = end - person.baseline;
  person.died_later = death > end;
  if (p.max_follow_up && person.end > *p.max_follow_up * days_per_year && person.end < infinity)
    person.end = *p.max_follow_up * days_per_year;
  if (death - person.baseline <= person.end) person.death = death - person.baseline;
  person.death_unknown = !p.died.empty() && std::isnan(v[died_slot]);
}

bool has_marks(const std::string& id) {
  return std::ranges::any_of(id,
                             [](unsigned char c) { return std::isalnum(c) == 0 && c != '_' && c != '-'; });
}

void remove_withdrawn(ImportState& state) {
  std::vector<char> withdrawn(state.roster.size());
  for (const Path& path : state.plan.participants.withdrawals) {
    Words ids;
    state.comm.agree([&] { ids = read_lines(path); });
    if (ids.empty()) state.log.warn("participants", path, "lists no ids, so nobody has been withdrawn by it");
    Index unknown = 0;
    for (const std::string& id : ids) {
      const int person = state.roster.find(id);
      if (person >= 0) withdrawn[person] = 1;
      if (person != Roster::nobody) continue;
      ++unknown;
      // Someone who has withdrawn must not stay because a spreadsheet rewrote their id.
      if (const auto message = state.roster.misspelling(id)) bad_input("{}: {}", path.string(), *message);
      if (has_marks(restored(id)) && std::ranges::none_of(state.roster.ids(), has_marks)) {
        bad_input("{}: {} does not look like an id; write one id a line, like {}", path.string(), shown(id),
                  shown(state.roster.ids().front()));
      }
    }
    say(state.comm, "{}: lists {} ids, of which {} are participants'", path.filename().string(), ids.size(),
        std::ssize(ids) - unknown);
    state.log.count("participants", path, "withdrawn ids that are not in the participants' table", unknown);
  }
  state.remove_people(withdrawn, "withdrawn");
}

void remove_incomplete(ImportState& state) {
  const auto missing = [&](double Person::*member) {
    std::vector<char> flags(state.roster.size());
    for (Index i = 0; i < state.roster.size(); ++i) flags[i] = std::isnan(state.roster[i].*member) ? 1 : 0;
    return flags;
  };
  const auto& p = state.plan.participants;
  constexpr auto lost = ImportState::Removal::lost;
  state.remove_people(missing(&Person::baseline), "no baseline date", lost);
  if (state.plan.needs.outcomes) {
    std::vector<char> unobserved(state.roster.size());
    for (Index i = 0; i < state.roster.size(); ++i) unobserved[i] = state.roster[i].unobserved ? 1 : 0;
    state.remove_people(unobserved, "no observation period holds the baseline", lost);
    state.remove_people(missing(&Person::end), "no end of follow-up", lost);
    if (state.plan.needs.time.scale == TimeScale::age)
      state.remove_people(missing(&Person::age), "no age", lost);
  }
  if (p.has_age()) {
    state.log.count_loss("participants", p.file, "people kept whose age is unknown",
                         std::ranges::count(missing(&Person::age), 1), state.roster.size());
  }
  if (!p.has_sex()) return;
  const Index unknown = std::ranges::count(missing(&Person::male), 1);
  if (unknown == state.roster.size() && state.plan.needs.outcomes && !p.sex.empty())
    bad_input("{}: no value of the column is known as male or female; set male_values", p.at("sex"));
  state.log.count_loss("participants", p.file, "people kept whose sex is unknown", unknown,
                       state.roster.size());
}

}  // namespace

Words read_lines(const Path& path, const std::string& encoding) {
  Words lines;
  Table(Communicator::self(), path, {.columns = {"value"}},
        {.decimal = TableOptions::Decimal::point, .encoding = encoding})
      .read_all([&](const Row& row) { lines.emplace_back(row[0]); });
  return lines;
}

void require_one_row_each(const ImportState& state, const PeopleTable& table, std::vector<int>& rows) {
  state.comm.sum(rows);
  if (table.defines_people()) return;
  const Index repeated = std::ranges::find_if(rows, [](int count) { return count > 1; }) - rows.begin();
  if (repeated == std::ssize(rows)) return;
  const auto [first, second] = table.first_two_rows(state.comm, state.roster, static_cast<int>(repeated),
                                                    [](const Row&) { return true; });
  reject_repeated_id(table, state.roster.ids()[repeated], first, second);
}

void read_participants(ImportState& state) {
  const auto& p = state.plan.participants;
  std::vector<char> restricted(state.tables.size());
  for (const Condition& condition : parse_conditions(p.where, p.at("where"))) {
    const int t = state.tables.select(condition.tests().front().column, p.at("where")).table;
    restrict_table(state.comm, state.tables[t], condition, p.section, state.log);
    restricted[t] = 1;
  }
  const PeopleTable* periods = nullptr;
  const auto facts = locate_facts(state, periods);
  std::vector<PersonRow> people = read_first_table(state, {state, state.tables.front(), facts.front()});

  std::vector<char> failed(people.size());
  for (std::size_t t = 1; t < facts.size(); ++t) {
    if (facts[t].empty() && restricted[t] == 0) continue;
    // Death registers and observation periods repeat people; the earliest dates count.
    const bool may_repeat = std::ranges::all_of(facts[t], holds_time, &FactReader::Fact::slot);
    const auto seen =
        read_joined_table(state, state.tables[t], {state, state.tables[t], facts[t]}, may_repeat, people);
    for (std::size_t i = 0; i < seen.size(); ++i) {
      if (restricted[t] != 0 && seen[i] == 0) failed[i] = 1;
    }
  }

  settle_sex_zero(state, people);
  if (!p.meds.empty()) read_meds_facts(state, people);
  std::vector<char> unobserved(people.size());
  if (periods != nullptr) unobserved = apply_observation_periods(state, *periods, people);

  const double end_day = p.end_date.empty() ? not_a_number : state.plan.day_of(p.end_date, p.at("end_date"));
  Index without_provider = 0;
  for (Index i = 0; i < state.roster.size(); ++i) {
    complete_person(state.plan, end_day, people[i], state.roster[i]);
    state.roster[i].unobserved = unobserved[i] != 0;
    if (!p.provider.empty() && std::isnan(people[i].values[provider_end_slot])) ++without_provider;
  }
  if (without_provider == state.roster.size())
    bad_input("{}: no value of the column `{}` is listed here; check the spelling", p.at("provider_ends"),
              p.provider);
  state.log.count("participants", p.file, "people whose provider is not listed", without_provider);
  state.remove_people(failed, "`where` does not hold in a joined table");
  remove_withdrawn(state);
  remove_incomplete(state);
  check_plausibility(state);
}

}  // namespace pansurv
