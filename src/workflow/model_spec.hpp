#pragma once

#include <memory>

#include "cohort/cohort.hpp"
#include "parameters/condition.hpp"
#include "parameters/keys.hpp"

namespace pansurv {

class Model;

/// The keys that every model has.
struct ModelOptions {
  enum class Missing { indicator, drop };

  std::string type;
  std::vector<std::string> features{"*"};
  std::vector<std::string> outcomes{"*"};
  std::vector<std::string> where;
  Missing missing = Missing::indicator;
  int min_cases = 1;
  int replicates = 1;
  int refits = 0;

  void declare(Keys& keys);
};

/// One [model.NAME] section, read.
class ModelSpec {
 public:
  explicit ModelSpec(Section section);

  const std::string& name() const { return section_.name; }
  const Section& section() const { return section_; }
  const ModelOptions& options() const { return options_; }
  const Model& model() const { return *model_; }
  const std::vector<Condition>& conditions() const { return conditions_; }
  /// 1 for a model that does not depend on the seed.
  int replicates() const;

  /// Every key with its value.
  const std::string& resolved() const { return resolved_; }
  /// Of the keys that decide one fit, other than through the columns, outcomes and people that they select.
  Fingerprint fit_settings() const { return fit_settings_; }
  /// Whether the key takes whole numbers. An unknown one is an error that starts with `where`.
  bool takes_integers(const std::string& key, const std::string& where) const;

  std::vector<Index> columns_in(const CohortOutline& outline) const;
  std::vector<Index> outcomes_in(const CohortOutline& outline) const;

 private:
  Section section_;
  ModelOptions options_;
  std::shared_ptr<Model> model_;
  std::vector<Condition> conditions_;
  std::string resolved_;
  Fingerprint fit_settings_;
};

/// The reference of the common keys, and of each type's own.
std::string model_reference();

}  // namespace pansurv
