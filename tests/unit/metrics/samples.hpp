#pragma once

#include <numeric>

#include "core/random.hpp"
#include "metrics/resamples.hpp"
#include "survival/subjects.hpp"

namespace pansurv {

/// Subjects with `times` distinct times and `scores` distinct scores, so that small values force ties.
inline std::vector<Subject> random_subjects(std::uint64_t seed, int people, int times, int scores,
                                            bool delayed) {
  Random random(seed, Purpose::simulation, 0);
  std::vector<Subject> subjects;
  for (int i = 0; i < people; ++i) {
    const Tick entry = delayed ? random.below(times) : 0;
    subjects.push_back({entry, entry + 1 + random.below(times),
                        (static_cast<double>(random.below(scores)) + 0.5) / scores, i,
                        static_cast<Ending>(random.below(3))});
  }
  return subjects;
}

inline std::vector<Copies> weights_for(std::size_t people, Index block = 0) {
  std::vector<std::uint64_t> keys(people);
  std::iota(keys.begin(), keys.end(), 0);
  return draw_weights(1, keys, block);
}

/// The resample in one lane, written out as repeated rows.
inline std::vector<Subject> repeated(const std::vector<Subject>& subjects, DrawWeights weights, int lane) {
  std::vector<Subject> rows;
  for (Subject s : subjects) {
    for (int copies = weights[s.person][lane]; copies > 0; --copies) {
      s.person = static_cast<int>(rows.size());
      rows.push_back(s);
    }
  }
  return rows;
}

}  // namespace pansurv
