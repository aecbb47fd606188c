#include "survival/labels.hpp"

#include <algorithm>

#include "parallel/communicator.hpp"

namespace pansurv {

std::vector<std::vector<Label>> labels_of(const FollowUp& follow_up, LabelRule rule) {
  const FollowUp& f = follow_up;
  std::vector<std::vector<Label>> usual(f.classes, std::vector<Label>(f.people()));
  for (Index i = 0; i < f.people(); ++i) {
    for (int c = 0; c < f.classes; ++c) usual[c][i] = rule.of_usual(f.entry[i], f.exit[i * f.classes + c]);
  }
  std::vector<std::vector<Label>> labels;
  labels.reserve(f.exit_class.size());
  for (const int c : f.exit_class) labels.push_back(usual[c]);
  for (Index i = 0; i < f.people(); ++i) {
    for (const Record& record : f.records_of(i))
      labels[record.outcome][i] = rule.of_record(f.entry[i], record);
  }
  return labels;
}

void LabelOptions::declare(Keys& keys) {
  keys.choice("label", label, {"horizon", "ever"},
              "Who is a case. `horizon` takes the events by then, and leaves out those censored sooner. "
              "`ever` takes any event, and so ignores the length of follow-up.");
  keys.add("horizon", horizon,
           "The years after baseline within which an event makes a case. `auto` is the median follow-up.")
      .above(0)
      .unset_as("auto");
}

std::optional<double> LabelOptions::horizon_days(const Communicator& comm, const FollowUp& training) const {
  if (label == Kind::ever) return std::nullopt;
  if (horizon) return *horizon * days_per_year;
  std::vector<double> exits;
  for (Index i = 0; i < training.people(); ++i) {
    double longest = 0;
    for (int c = 0; c < training.classes; ++c)
      longest = std::max(longest, training.exit[i * training.classes + c]);
    exits.push_back(longest);
  }
  exits = comm.gather_all(exits);
  const auto middle = exits.begin() + (std::ssize(exits) - 1) / 2;
  std::ranges::nth_element(exits, middle);
  return *middle;
}

}  // namespace pansurv
