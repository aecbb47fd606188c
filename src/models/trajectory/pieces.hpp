#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "models/trajectory/piece_formulas.hpp"

namespace pansurv {

/// The pieces of time ahead of a moment, in years. Within each, a hazard is constant.
struct Pieces {
  std::vector<double> ends;

  /// They meet at `cuts` or, without any, at common horizons. The last ends with the `longest` follow-up.
  static Pieces up_to(double longest, std::vector<double> cuts) {
    if (cuts.empty()) {
      for (const double cut : {1, 2, 5, 10, 20, 40}) cuts.push_back(cut * std::min(1.0, longest / 5));
    }
    // A last piece that hardly anyone reaches could not be learnt.
    std::erase_if(cuts, [&](double cut) { return cut > 0.9 * longest; });
    std::ranges::sort(cuts);
    cuts.erase(std::unique(cuts.begin(), cuts.end()), cuts.end());
    cuts.push_back(longest);
    return {std::move(cuts)};
  }

  Index count() const { return std::ssize(ends); }
  double start(Index piece) const { return piece == 0 ? 0 : ends[piece - 1]; }
  double length(Index piece) const { return ends[piece] - start(piece); }
  /// How much of a piece lies between two times. The last piece has no end.
  double overlap(Index piece, double from, double to) const {
    return std::max(0.0,
                    (piece + 1 < count() ? std::min(to, ends[piece]) : to) - std::max(from, start(piece)));
  }
  /// Of a piece in the likelihood. An event falls into a long piece from more moments than into a short one,
  /// and the far future would otherwise outweigh the near.
  double weight(Index piece) const { return std::pow(length(0) / length(piece), 1.5); }
  /// Counted from the moment.
  std::vector<PieceWindow> windows() const {
    std::vector<PieceWindow> all;
    for (Index p = 0; p < count(); ++p)
      all.push_back({start(p) * days_per_year, ends[p] * days_per_year, weight(p)});
    return all;
  }
};

}  // namespace pansurv
