#include "import/people/roster.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "tables/read/identifiers.hpp"

namespace pansurv {

IdIndex::ShortId IdIndex::shortened(std::string_view id) {
  ShortId letters{};
  id.copy(letters.data(), letters.size());
  letters.back() = static_cast<char>(id.size() + 1);
  return letters;
}

std::size_t IdIndex::first_slot_of(const ShortId& id) const {
  return CellHash()({id.data(), id.size()}) & (slots_.size() - 1);
}

void IdIndex::prefetch(std::string_view id) const {
  __builtin_prefetch(&slots_[first_slot_of(shortened(id))]);
}

std::size_t IdIndex::slot_of(const ShortId& id) const {
  const std::size_t mask = slots_.size() - 1;
  std::size_t slot = first_slot_of(id);
  while (slots_[slot].id.back() != 0 && slots_[slot].id != id) slot = (slot + 1) & mask;
  return slot;
}

const int* IdIndex::find(std::string_view id) const {
  if (id.size() >= sizeof(ShortId)) {
    const auto found = long_ids_.find(id);
    return found == long_ids_.end() ? nullptr : &found->second;
  }
  const Slot& slot = slots_[slot_of(shortened(id))];
  return slot.id.back() == 0 ? nullptr : &slot.number;
}

void IdIndex::reserve(std::size_t ids) {
  if (2 * ids <= slots_.size()) return;
  for (const Slot& old : std::exchange(slots_, std::vector<Slot>(std::bit_ceil(2 * ids)))) {
    if (old.id.back() != 0) slots_[slot_of(old.id)] = old;
  }
}

int& IdIndex::at(std::string_view id, int initial) {
  if (id.size() >= sizeof(ShortId)) return long_ids_.try_emplace(std::string(id), initial).first->second;
  reserve(used_ + 1);
  Slot& slot = slots_[slot_of(shortened(id))];
  if (slot.id.back() == 0) {
    slot = {shortened(id), initial};
    ++used_;
  }
  return slot.number;
}

int Roster::find(std::string_view id) const {
  const int* row = rows_.find(id);
  if (row != nullptr) return *row;
  if (const auto digits = restored_digits(id)) row = rows_.find(*digits);
  return row == nullptr ? nobody : *row;
}

const Roster::Stems& Roster::stems() const {
  if (stems_) return *stems_;
  Stems& stems = stems_.emplace(Stems());
  for (const std::string& id : ids_) {
    const std::string stem = id_stem(id);
    if (stem != id && (rows_.find(stem) != nullptr || !stems.ids.emplace(stem, id).second))
      stems.tell_people_apart = true;
  }
  return stems;
}

std::optional<std::string> Roster::misspelling(std::string_view id) const {
  if (is_rounded_number(id))
    return shown(id) +
           " is an id that lost digits when it was saved as a number; export the ids again, as text";
  if (stems().tell_people_apart) return std::nullopt;
  std::string meant = id_stem(restored(id));
  if (const auto found = stems().ids.find(meant); found != stems().ids.end()) meant = found->second;
  if (find(meant) < 0) return std::nullopt;
  return "the id " + shown(id) + " is no participant's, but " + shown(meant) +
         " is; ids are compared as text, so write them alike in both files";
}

int Roster::find_offset(Index offset) const {
  const auto found = std::ranges::lower_bound(people_, offset, {}, &Person::offset);
  return found != people_.end() && found->offset == offset ? static_cast<int>(found - people_.begin())
                                                           : left_out;
}

void Roster::set_start_stop_rows(std::vector<StartStopRow> rows) {
  std::ranges::sort(rows, {}, &StartStopRow::offset);
  start_stop_rows_ = std::move(rows);
}

const StartStopRow* Roster::start_stop_row(Index offset) const {
  const auto found = std::ranges::lower_bound(start_stop_rows_, offset, {}, &StartStopRow::offset);
  return found != start_stop_rows_.end() && found->offset == offset ? &*found : nullptr;
}

std::optional<Index> Roster::fill(std::vector<std::string> ids, std::span<const Index> offsets) {
  constexpr Index ahead = 16;
  ids_ = std::move(ids);
  rows_.reserve(ids_.size());
  people_.reserve(ids_.size());
  for (Index i = 0; i < size(); ++i) {
    if (i + ahead < size()) rows_.prefetch(ids_[i + ahead]);
    people_.push_back({.offset = offsets[i]});
    if (rows_.at(ids_[i], static_cast<int>(i)) != i) return i;
  }
  return std::nullopt;
}

Index Roster::remove(const std::vector<char>& remove) {
  if (std::ranges::count(remove, 0) == size()) return 0;
  int kept = 0;
  for (Index i = 0; i < size(); ++i) {
    rows_.at(ids_[i], left_out) = remove[i] != 0 ? left_out : kept;
    if (remove[i] != 0) continue;
    std::swap(ids_[kept], ids_[i]);
    people_[kept++] = people_[i];
  }
  const Index removed = size() - kept;
  ids_.resize(kept);
  people_.resize(kept);
  return removed;
}

}  // namespace pansurv
