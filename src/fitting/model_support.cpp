#include "fitting/model_support.hpp"

#include <algorithm>
#include <cmath>

#include "features/term_support.hpp"

namespace pansurv {

ModelSupport::ModelSupport(const FittedModel& model, int fold)
    : people_(model.read<Index>("training/participants", fold).at(0)),
      outcomes_(model.outcomes()),
      terms_(model.terms(fold)),
      at_risk_(model.read<Index>("training/at_risk", fold)),
      events_(model.read<Index>("training/events", fold)) {
  const Archive preprocessing = model.term_names(fold);
  features_ = columns_behind_terms(preprocessing);
  if (model.has("training/fewest_events", fold))
    events_with_ = model.read<std::uint8_t>("training/fewest_events", fold);
  if (preprocessing.has("terms/fewest_people")) {
    people_with_ = preprocessing.get<Index>("terms/fewest_people");
  } else {
    estimate_from_moments(model, fold);
  }
  // A column that [preprocess] filled looks complete, however few people it is known for.
  const auto& imputed = preprocessing.get<double>("terms/imputed_share");
  for (std::size_t t = 0; t < terms_.size(); ++t) {
    const Index known = std::llround((1 - imputed[t]) * static_cast<double>(people_));
    people_with_[t] = std::min(people_with_[t], smallest_of({known}));
  }
  for (Index k = 0; k < std::ssize(events_) && events_.size() == outcomes_.size(); ++k)
    outcome_named_.emplace(outcomes_[k], k);
  const auto& levels = preprocessing.get<double>("terms/level");
  for (std::size_t t = 0; t < terms_.size(); ++t) {
    // The indicator of missing values is passed over: a feature with few carriers is rare, however many lack
    // it.
    if (features_[t].empty() || std::isinf(levels[t])) continue;
    Index& of_feature = people_by_name_[features_[t]];
    of_feature = std::max(of_feature, people_with_[t]);
  }
  for (std::size_t t = 0; t < terms_.size(); ++t) {
    // If a rare feature's carriers are not at risk, its indicator of missing values becomes collinear. The
    // note on that would reveal their diagnoses, so the indicator counts as rare too.
    if (std::isinf(levels[t]))
      people_with_[t] = std::min(people_with_[t], smallest_of({people_with(features_[t])}));
    people_by_name_.emplace(terms_[t], people_with_[t]);
  }
}

/// A model of the first release stored no counts. Its indicators are known by their variance, and the inverse
/// of a ratio's variance is at most the events on its smaller side.
void ModelSupport::estimate_from_moments(const FittedModel& model, int fold) {
  const auto means = model.read<double>("preprocessing/terms/mean", fold);
  const auto deviations = model.read<double>("preprocessing/terms/deviation", fold);
  const auto errors = model.has("standard_errors", fold) ? model.read<double>("standard_errors", fold)
                                                         : std::vector<double>();
  events_with_.assign(terms_.size() * events_.size(), TermSupport::most_events);
  for (std::size_t t = 0; t < terms_.size(); ++t) {
    const double variance = deviations[t] * deviations[t], share = std::min(means[t], 1 - means[t]);
    const bool indicator = std::abs(variance - share * (1 - share)) < 1e-6 * variance;
    people_with_.push_back(indicator ? std::llround(share * static_cast<double>(people_)) : people_);
    for (std::size_t k = 0; k < events_.size() && indicator; ++k) {
      const std::size_t cell = t * events_.size() + k;
      const double events = errors.empty() || std::isnan(errors[cell])
                                ? share * static_cast<double>(events_[k])
                                : 1 / (errors[cell] * errors[cell]);
      events_with_[cell] = static_cast<std::uint8_t>(std::clamp<double>(events, 1, TermSupport::most_events));
    }
  }
}

Basis ModelSupport::of_outcome(Index outcome) const {
  return {.people = at_risk_[outcome], .events = events_[outcome]};
}

Basis ModelSupport::of_outcome(const std::string& name) const {
  const auto found = outcome_named_.find(name);
  return found == outcome_named_.end() ? Basis{.people = people_} : of_outcome(found->second);
}

Basis ModelSupport::of_term(Index term, Index outcome) const {
  Basis basis = of_outcome(outcome);
  basis.group = people_with_[term];
  if (!events_with_.empty()) basis.cell = events_with_[term * std::ssize(events_) + outcome];
  return basis;
}

Index ModelSupport::people_with(const std::string& name) const {
  const auto found = people_by_name_.find(name);
  return found == people_by_name_.end() ? not_counted : found->second;
}

}  // namespace pansurv
