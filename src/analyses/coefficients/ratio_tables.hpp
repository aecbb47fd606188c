#pragma once

#include "fitting/fitted_model.hpp"
#include "fitting/workspace.hpp"
#include "tables/write/gate.hpp"

namespace pansurv {

class StoredRatios;

/// The tables of regressions' ratios, tests and curves. Not collective.
class RatioTables {
 public:
  RatioTables(const Workspace& workspace, Gate& gate);

  /// `reported` is what update_ratios() gave for the model. The strongest ratios also go to the log.
  void add(const FittedModel& model, const FittedModel& reported);

 private:
  void add_ratios(const std::string& model, const FittedModel& file, const StoredRatios& stored);
  void add_joint_tests(const std::string& model, const FittedModel& file, const StoredRatios& stored);
  void add_contrasts(const std::string& model, const FittedModel& file, const StoredRatios& stored);
  void add_sample_sizes(const FittedModel& model, const FittedModel& reported);

  const Workspace* workspace_;
  ResultTable& ratios_;
  ResultTable& joint_tests_;
  ResultTable& curves_;
  ResultTable& contrasts_;
  ResultTable& sample_sizes_;
};

/// For each term of a category's level, the level that it is compared with.
std::vector<std::string> reference_levels(const FittedModel& file, const std::vector<std::string>& terms);

}  // namespace pansurv
