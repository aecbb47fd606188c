#include "import/roster.hpp"

#include <algorithm>

namespace pansurv {

int Roster::find(std::string_view id) const {
  const auto found = rows_.find(id);
  return found == rows_.end() ? nobody : found->second;
}

int Roster::find_offset(Index offset) const {
  const auto found = std::ranges::lower_bound(people_, offset, {}, &Person::offset);
  return found != people_.end() && found->offset == offset ? static_cast<int>(found - people_.begin())
                                                           : left_out;
}

bool Roster::add(const std::string& id, const Person& person) {
  int& row = rows_.try_emplace(id, left_out).first->second;
  if (row != left_out) return false;
  row = static_cast<int>(size());
  ids_.push_back(id);
  people_.push_back(person);
  return true;
}

Index Roster::remove(const std::vector<char>& remove) {
  if (std::ranges::count(remove, 0) == size()) return 0;
  int kept = 0;
  for (Index i = 0; i < size(); ++i) {
    rows_.find(ids_[i])->second = remove[i] != 0 ? left_out : kept;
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
