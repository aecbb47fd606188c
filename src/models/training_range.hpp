#pragma once

#include <algorithm>
#include <limits>
#include <vector>

#include "models/model.hpp"

namespace pansurv {

/// The range of each standardised term among the training people, with which to tame the validation people's.
/// One mistyped value would otherwise fill their risk sets, and so choose a penalty or the last epoch by
/// itself.
class TrainingRange {
 public:
  explicit TrainingRange(Index terms) : extremes_(2 * terms, std::numeric_limits<float>::lowest()) {}

  /// Takes in some of this rank's training people.
  template <class T>
  void add(const Matrix<T>& terms) {
    const Index p = terms.cols();
    float* const highest = extremes_.data();
    for (Index i = 0; i < terms.rows(); ++i) {
      const T* row = terms.data() + i * p;
#pragma omp simd
      for (Index j = 0; j < p; ++j) {
        const auto value = static_cast<float>(row[j]);
        highest[j] = value > highest[j] ? value : highest[j];
        highest[p + j] = -value > highest[p + j] ? -value : highest[p + j];
      }
    }
  }
  void add(const SplitTerms& terms) {
    const TermLayout& layout = *terms.layout;
    if (layout.sparse.empty()) return add(terms.dense);
    for (Index i = 0; i < terms.people(); ++i) {
      for (Index d = 0; d < terms.dense.cols(); ++d) take_in(layout.dense[d], terms.dense(i, d));
    }
    for (std::size_t s = 0; s < layout.sparse.size(); ++s) take_in(layout.sparse[s], layout.usual[s]);
    for (const auto& [s, value] : terms.sparse.cells) take_in(layout.sparse[s], value);
  }
  /// Call it after the last add(). Collective.
  void join(const Communicator& comm) { comm.max(extremes_.data(), std::ssize(extremes_)); }

  /// With the mean in place of any value beyond twice its range.
  template <class T>
  Matrix<T> tamed(Matrix<T> terms) const {
    const Index p = terms.cols();
    for (Index i = 0; i < terms.rows(); ++i) {
      T* row = terms.data() + i * p;
      for (Index j = 0; j < p; ++j) tame(j, row[j]);
    }
    return terms;
  }
  SplitTerms tamed(SplitTerms terms) const {
    const TermLayout& layout = *terms.layout;
    for (Index i = 0; i < terms.people(); ++i) {
      for (Index d = 0; d < terms.dense.cols(); ++d) tame(layout.dense[d], terms.dense(i, d));
    }
    for (auto& [s, value] : terms.sparse.cells) tame(layout.sparse[s], value);
    return terms;
  }

  /// Encoder::encode for the job's training sample, which it takes in, and after that for its validation
  /// sample, which it tames. Collective.
  template <class Use>
  void encode(const FitJob& job, const Sample& sample, const Use& use) {
    pass_on(job, sample, &Encoder::encode, use);
  }
  /// The same for Encoder::encode_split.
  template <class Use>
  void encode_split(const FitJob& job, const Sample& sample, const Use& use) {
    pass_on(job, sample, &Encoder::encode_split, use);
  }

 private:
  template <class Encode, class Use>
  void pass_on(const FitJob& job, const Sample& sample, Encode member, const Use& use) {
    const bool is_training = &sample == &job.training;
    job.comm.agree([&] {
      (job.encoder.*member)(sample.rows, [&](Range block, const auto& terms) {
        if (!is_training) return use(block, tamed(terms));
        add(terms);
        use(block, terms);
      });
    });
    if (is_training) join(job.comm);
  }

  Index count() const { return std::ssize(extremes_) / 2; }
  void take_in(Index term, double value) {
    extremes_[term] = std::max(extremes_[term], static_cast<float>(value));
    extremes_[count() + term] = std::max(extremes_[count() + term], static_cast<float>(-value));
  }
  template <class T>
  void tame(Index term, T& value) const {
    const float highest = extremes_[term], minus_lowest = extremes_[count() + term];
    const float margin = (highest + minus_lowest) / 2;
    if (value > highest + margin || -value > minus_lowest + margin) value = 0;
  }

  std::vector<float> extremes_;  ///< the highest values, and then minus the lowest
};

}  // namespace pansurv
