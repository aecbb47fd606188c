#pragma once

#include <algorithm>
#include <numeric>
#include <span>
#include <vector>

#include "core/numbers.hpp"

namespace pansurv {

template <class T>
void sort_distinct(std::vector<T>& values) {
  std::ranges::sort(values);
  values.erase(std::unique(values.begin(), values.end()), values.end());
}

/// For each item, how many of the ascending `marks` lie below key(item).
///
/// Events are few, so placing everyone among the events' times or scores is much cheaper than sorting
/// everyone. The binary searches advance side by side and without branches, which hides their latency.
template <class T, class Items, class Key>
std::vector<int> marks_below(const std::vector<T>& marks, const Items& items, Key key) {
  std::vector<int> below(items.size());
  if (marks.empty()) return below;
  constexpr Index side_by_side = 256;
  T keys[side_by_side];
  for_blocks(std::ssize(items), side_by_side, [&](Range block) {
    int* const at = below.data() + block.begin;
    for (Index i = 0; i < block.size(); ++i) keys[i] = key(items[block.begin + i]);
    for (int left = static_cast<int>(marks.size()); left > 1; left -= left / 2) {
      const int half = left / 2;
      for (Index i = 0; i < block.size(); ++i) at[i] += half & -int{marks[at[i] + half - 1] < keys[i]};
    }
    for (Index i = 0; i < block.size(); ++i) at[i] += int{marks[at[i]] < keys[i]};
  });
  return below;
}

/// Items in numbered groups, each group consecutive in memory.
template <class Item>
class Grouped {
 public:
  Grouped() = default;
  /// Puts item(i) into group[i], keeping their order; a negative group leaves the item out.
  template <class MakeItem>
  Grouped(Index groups, const std::vector<int>& group, MakeItem item) : first_(groups + 2) {
    for (const int g : group) first_[g + 2] += int{g >= 0};
    std::partial_sum(first_.begin(), first_.end(), first_.begin());
    items_.resize(first_.back() + look_ahead);
    for (Index i = 0; i < std::ssize(group); ++i) {
      if (group[i] >= 0) items_[first_[group[i] + 1]++] = item(i);
    }
    first_.pop_back();
  }

  Index groups() const { return std::ssize(first_) - 1; }
  Index items() const { return first_.back(); }
  std::span<const Item> operator[](Index group) const {
    return {items_.data() + first_[group], items_.data() + first_[group + 1]};
  }

  /// This many items past any item can be read, for prefetching.
  static constexpr Index look_ahead = 16;

 private:
  std::vector<int> first_{0};
  std::vector<Item> items_;
};

}  // namespace pansurv
