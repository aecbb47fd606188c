#pragma once

#include <optional>

#include "cohort/follow_up.hpp"
#include "parameters/keys.hpp"

namespace pansurv {

enum class Label : std::uint8_t { control, event, masked };

/// How a classifier's yes-or-no labels come from follow-up.
class LabelRule {
 public:
  /// An event within `horizon_days` of baseline; without a horizon, any event.
  explicit LabelRule(std::optional<double> horizon_days) : horizon_(horizon_days) {}

  /// For someone without a record: followed to the horizon, or not.
  Label of_usual(double entry, double exit) const {
    return exit > entry && exit >= horizon_.value_or(0) ? Label::control : Label::masked;
  }
  Label of_record(double entry, const Record& record) const {
    if (record.status == Status::censored) return of_usual(entry, record.time);
    if (record.status != Status::event || record.time <= entry) return Label::masked;
    return record.time <= horizon_.value_or(infinity) ? Label::event : Label::control;
  }

 private:
  std::optional<double> horizon_;
};

/// Everyone's label, by outcome and then by person.
std::vector<std::vector<Label>> labels_of(const FollowUp& follow_up, LabelRule rule);

struct LabelOptions {
  enum class Kind { horizon, ever };
  Kind label = Kind::horizon;
  std::optional<double> horizon;

  void declare(Keys& keys);
  /// In days; by default the median follow-up of the training people. Collective.
  std::optional<double> horizon_days(const Communicator& comm, const FollowUp& training) const;
};

}  // namespace pansurv
