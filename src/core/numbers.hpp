#pragma once

#include <cstddef>
#include <limits>
#include <numeric>
#include <vector>

namespace pansurv {

using Index = std::ptrdiff_t;

/// A missing value, or one that cannot be computed.
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();
inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double days_per_year = 365.25;

constexpr Index divide_up(Index n, Index divisor) { return (n + divisor - 1) / divisor; }
constexpr Index round_up(Index n, Index multiple) { return divide_up(n, multiple) * multiple; }

/// The indices from begin up to, but without, end.
struct Range {
  Index begin = 0;
  Index end = 0;
  constexpr Index size() const { return end - begin; }
};

inline std::vector<Index> places_in(Range range) {
  std::vector<Index> places(range.size());
  std::iota(places.begin(), places.end(), range.begin);
  return places;
}

/// Part `part` of 0..n cut into `parts` consecutive ranges whose sizes differ by at most one.
constexpr Range even_share(Index n, Index part, Index parts) {
  return {n * part / parts, n * (part + 1) / parts};
}

/// Calls visit(Range) on consecutive blocks of 0..n, none longer than `block`.
template <class Visit>
void for_blocks(Index n, Index block, Visit&& visit) {
  for (Index begin = 0; begin < n; begin += block) visit(Range{begin, begin + block < n ? begin + block : n});
}

}  // namespace pansurv
