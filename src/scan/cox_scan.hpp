#pragma once

#include <functional>
#include <memory>

#include "scan/association.hpp"
#include "survival/timeline.hpp"

namespace pansurv {

class OutcomeScan;
class ScanPanel;
struct ScanSampling;

/// Exact Cox fits of many candidates, one at a time beside the same adjustments, for some outcomes. All the
/// people are on this rank.
class CoxScan {
 public:
  /// The most terms that one candidate may have.
  static constexpr Index most_terms = 64;

  /// For all the timeline's outcomes. An outcome or candidate with under `min_events` is not tested.
  /// With sampling `weights` or `clusters`, errors are robust. Someone whose cluster is NaN is one alone.
  CoxScan(const Timeline& timeline, Ties ties, Index min_events, std::span<const double> weights = {},
          std::span<const double> clusters = {});
  CoxScan(const CoxScan&) = delete;
  CoxScan& operator=(const CoxScan&) = delete;
  ~CoxScan();

  /// Sets the adjustments, which must have no gaps. At first there are none. Any `guess` is of their
  /// coefficients. An `offset` becomes one more, whose coefficient is 1.
  void adjust_for(std::vector<const Regressor*> terms, const Vector<double>& guess = {},
                  const Regressor* offset = nullptr);

  /// [candidate * outcomes + outcome]. A pair that is not `wanted` has no terms.
  std::vector<Association> test(std::span<const Candidate> candidates,
                                const std::function<bool(Index, Index)>& wanted = {}) const;
  /// The first outcome's score statistics, at a small part of the cost of tests. They can rank candidates
  /// that have no gaps, but give no p-values that hold for rare ones.
  std::vector<double> scores(std::span<const Candidate> candidates) const;

 private:
  /// Calls use(panel, its candidates' places) until every candidate without too many terms has had a lane.
  void for_panels(std::span<const Candidate> candidates,
                  const std::function<void(const ScanPanel&, std::span<const Index>)>& use) const;

  Index min_events_;
  /// People are put in the order of their exits, so that every outcome's sweep reads memory nearly in order.
  std::vector<int> places_;
  std::unique_ptr<ScanSampling> sampling_;
  Matrix<double> adjustments_;
  Vector<double> units_;  ///< original units for each of the adjustments'
  std::vector<OutcomeScan> outcomes_;
};

}  // namespace pansurv
