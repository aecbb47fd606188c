#include "import/people/people_table.hpp"

#include <algorithm>
#include <array>

#include "core/text.hpp"

namespace pansurv {

std::vector<std::string> id_names(const std::string& id) {
  // The files of one UK Biobank project spell the column in several of these ways.
  std::vector<std::string> names = {"eid", "f.eid", "participant.eid", "Participant ID", "userId"};
  if (id.empty()) {
    names.insert(names.begin(), "id");
    names.insert(names.end(), {"person_id", "subject_id"});
    return names;
  }
  if (!is_among(id, names)) names.clear();
  names.insert(names.begin(), id);
  return names;
}

void require_overlap(const std::filesystem::path& path, const RowCounts& counts, const Roster& roster) {
  const Index known = counts.used + counts.left_out;
  if (100 * known >= std::min(known + counts.unknown_id, roster.size())) return;
  bad_input(
      "{}: only {} of its {} rows have the id of a participant; ids are compared as text, so write them "
      "alike (like {}), and check the `id` key",
      path.string(), known, known + counts.unknown_id, shown(roster.ids().front()));
}

void log_rows(ImportLog& log, const std::string& section, const std::filesystem::path& path,
              const RowCounts& counts) {
  const Index rows = counts.used + counts.failed_where + counts.unknown_id + counts.left_out;
  log.count(section, path, "rows read", rows);
  log.count(section, path, "rows dropped: `where` does not hold", counts.failed_where);
  log.count_loss(section, path, "rows dropped: id is not in the participants' table", counts.unknown_id,
                 rows);
  log.count(section, path, "rows dropped: participant is not in the cohort", counts.left_out);
}

PeopleTable::PeopleTable(const Communicator& comm, const std::filesystem::path& path, const std::string& id,
                         const std::string& id_key, const TableOptions& options, const Showcase& showcase)
    : Table(comm, path, {.anchors = id_names(id)}, options),
      showcase_(&showcase),
      id_(find_ids(comm, id, id_key)),
      field_of_(header().size()) {
  for (int j = 0; j < std::ssize(header()); ++j) {
    const auto slot = showcase.slot_of(header()[j]);
    if (!slot) continue;
    field_of_[j] = slot->field;
    fields_[slot->field].emplace_back(*slot, j);
  }
  const auto position = [](const auto& entry) {
    return std::tuple(entry.first.instance, entry.first.array, entry.second);
  };
  for (auto& field : fields_) std::ranges::sort(field.second, {}, position);
}

/// For a table without ids, `id = row` numbers the rows from 1.
int PeopleTable::find_ids(const Communicator& comm, const std::string& id, const std::string& id_key) {
  if (id == "row" && !find(id)) {
    std::vector<Index> offsets;
    scan(comm, [&](const Row& row) { offsets.push_back(row.offset()); });
    offsets = comm.gather_all(offsets);
    std::ranges::sort(offsets);
    add_computed_column(id, StoredType::text, [offsets](const Row& row) {
      return std::to_string(std::ranges::upper_bound(offsets, row.offset()) - offsets.begin());
    });
  }
  if (id.empty() && !find_any(id_names(id)) && std::ranges::all_of(header(), is_utf8)) {
    bad_input(
        "{}: {} has no column 'id'; name its column of ids, or write id = row if the study's one table has "
        "none",
        id_key, path().string());
  }
  return column(id_names(id), id_key);
}

std::optional<Selection> PeopleTable::try_select(const std::string& name, Instances instances) const {
  const auto coding_of = [&](int field) { return showcase_->coding(showcase_->field(field).coding); };
  if (const auto j = find(name)) return Selection{{*j}, {}, 0, coding_of(field_of_[*j])};
  const auto found = fields_.find(parse_whole_number(name).value_or(-1));
  if (found == fields_.end()) return std::nullopt;
  // A later visit would bring the future into the baseline.
  int instance = -1;
  for (const auto& [slot, j] : found->second) {
    if (slot.instance <= showcase_->visit()) instance = slot.instance;
  }
  Selection selection{{}, {}, found->first, coding_of(found->first)};
  for (const auto& [slot, j] : found->second) {
    if (instances == Instances::baseline && slot.instance != instance) continue;
    selection.columns.push_back(j);
    selection.slots.push_back(slot);
  }
  return selection.columns.empty() ? std::nullopt : std::optional(selection);
}

Selection PeopleTable::select(const std::string& name, const std::string& where, Instances instances) const {
  if (auto selection = try_select(name, instances)) return *selection;
  if (const auto field = parse_whole_number(name); field && !fields_.empty()) {
    bad_input("{}: {} has no column of field {}{}; export it, or correct the field id", where,
              path().string(), *field,
              fields_.contains(*field) ? fmt::format(" up to visit {}", showcase_->visit()) : "");
  }
  return {{column({name}, where)}, {}};
}

bool PeopleTable::meets_conditions(const Row& row) const {
  return std::ranges::all_of(restrictions_, [&](const Restriction& r) { return r(*this, row); });
}

RowCounts PeopleTable::scan_people(const Communicator& comm, const Roster& roster, const VisitPerson& visit,
                                   StartStopRows rows) const {
  RowCounts counts;
  std::string last_id;
  int person = Roster::nobody;
  scan(comm, [&](const Row& row) {
    if (defines_people_) {
      const StartStopRow* const one =
          rows == StartStopRows::all ? roster.start_stop_row(row.offset()) : nullptr;
      person = roster.find_offset(one != nullptr ? one->person_offset : row.offset());
    } else if (row[id_] != last_id) {
      person = roster.find(last_id = row[id_]);
      if (const auto message = person == Roster::nobody ? roster.misspelling(last_id) : std::nullopt)
        reject(row.offset(), id_, *message);
    }
    if (person < 0) {
      ++(person == Roster::nobody ? counts.unknown_id : counts.left_out);
    } else if (!meets_conditions(row)) {
      ++counts.failed_where;
    } else {
      ++counts.used;
      visit(row, person);
    }
  });
  for (Index* count : {&counts.used, &counts.failed_where, &counts.unknown_id, &counts.left_out})
    comm.sum(count, 1);
  require_overlap(path(), {counts.used + counts.failed_where, 0, counts.unknown_id, counts.left_out}, roster);
  return counts;
}

std::pair<Index, Index> PeopleTable::first_two_rows(const Communicator& comm, const Roster& roster,
                                                    int person,
                                                    const std::function<bool(const Row&)>& alike) const {
  std::vector<Index> offsets;
  scan_people(comm, roster, [&](const Row& row, int other) {
    if (other == person && alike(row)) offsets.push_back(row.offset());
  });
  offsets = comm.gather_all(offsets);
  std::ranges::sort(offsets);
  return {offsets.at(0), offsets.at(1)};
}

void PeopleTable::sample_people(const Roster& roster, const VisitPerson& visit) const {
  sample([&](const Row& row) {
    const bool by_offset = defines_people_ && roster.start_stop_rows().empty();
    const int person = by_offset ? roster.find_offset(row.offset()) : roster.find(row[id_]);
    if (person >= 0 && meets_conditions(row)) visit(row, person);
  });
}

std::optional<JoinedTables::Found> JoinedTables::try_select(const std::string& name,
                                                            Instances instances) const {
  for (int t = 0; t < std::ssize(*this); ++t) {
    if (auto cells = (*this)[t].try_select(name, instances)) return Found{t, *cells};
  }
  return std::nullopt;
}

JoinedTables::Found JoinedTables::select(const std::string& name, const std::string& where,
                                         Instances instances) const {
  if (auto found = try_select(name, instances)) return *found;
  return {0, front().select(name, where, instances)};
}

}  // namespace pansurv
