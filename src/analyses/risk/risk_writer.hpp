#pragma once

#include "analyses/risk/risk_intervals.hpp"
#include "analyses/risk/risk_scorer.hpp"
#include "fitting/workspace.hpp"
#include "storage/result_file.hpp"

namespace pansurv {

/// Adds absolute risks to a file of predictions, a block of people at a time.
class RiskWriter {
 public:
  /// Each block sets up every outcome's integrals anew, so smaller blocks would be slow.
  static constexpr Index block_rows = 4096;

  /// Reserves the datasets for `people` rows. With `floats`, risks have no more digits than the scores.
  /// Collective.
  RiskWriter(const Workspace& workspace, const std::string& model, const std::vector<std::string>& outcomes,
             Index people, bool floats, ResultFile& file);

  /// Writes the rows `places` of the file. `scored` says whom the model covers. Not collective.
  void write(Range places, std::span<const Index> rows, const std::vector<bool>& scored,
             const Matrix<double>& scores);
  /// Writes the horizons, cut-offs and counts, and says who has no risk. Collective.
  void finish();

 private:
  const Workspace* workspace_;
  std::string model_;
  ResultFile* file_;
  bool floats_;
  bool recalibrated_;
  std::map<int, RiskScorer> scorers_;       ///< by fold
  std::map<int, RiskIntervals> intervals_;  ///< by fold, with personal measures of a regression
  std::vector<std::function<void(Range, const RiskRows&)>> writers_;
  Index outcomes_;
  std::vector<Index> reasons_;  ///< [outcomes, horizons, NoRisk] counts of people
};

}  // namespace pansurv
