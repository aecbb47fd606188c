#include "analyses/discovery/stability.hpp"

#include <cmath>

#include "core/arrays.hpp"
#include "fitting/fit_result.hpp"
#include "models/trees/shap_selection.hpp"

namespace pansurv {
namespace {

/// Nogueira's index: 1 less the variance of the choices over that of as many choices made at random.
double stability_index(const std::vector<double>& frequencies, double resamples) {
  const auto shares = as_array(frequencies.data(), std::ssize(frequencies));
  return 1 -
         resamples / (resamples - 1) * (shares * (1 - shares)).mean() / (shares.mean() * (1 - shares.mean()));
}

}  // namespace

template <class Weight>
void Stability::add_rankings(const std::string& method, const Archive& fit, Weight weight) {
  std::vector<Index> feature_of_term;
  for (const std::string& name : columns_behind_terms(fit.under("preprocessing"))) {
    if (!name.empty() && numbers_.emplace(name, features_.size()).second) features_.push_back(name);
    feature_of_term.push_back(name.empty() ? -1 : numbers_[name]);
  }
  if (!resamples_.contains(method)) methods_.push_back(method);
  Rankings& rankings = resamples_[method].emplace_back(outcomes_);
  for (Index k = 0; k < outcomes_; ++k) {
    std::map<Index, double> weights;
    for (Index term = 0; term < std::ssize(feature_of_term); ++term) {
      const double own = weight(term, k);
      if (!(own > 0) || feature_of_term[term] < 0) continue;
      double& of_feature = weights[feature_of_term[term]];
      of_feature = std::max(of_feature, own);
    }
    // Counts of splits often tie. Breaking ties alike in every resample would pass for stability.
    const auto tie_breaker = [&](Index j) {
      return Fingerprint().add(j).add(resamples_[method].size()).value();
    };
    for (const auto& entry : weights) rankings[k].push_back(entry.first);
    std::ranges::sort(rankings[k], {}, [&](Index j) { return std::pair(-weights[j], tie_breaker(j)); });
  }
}

void Stability::add_fit(const Archive& fit) {
  const auto add = [&](const std::string& method, const std::string& dataset) {
    if (!fit.has(dataset)) return;
    std::visit(
        [&]<class T>(const std::vector<T>& values) {
          if constexpr (std::is_arithmetic_v<T>)
            add_rankings(method, fit, [&](Index term, Index k) {
              return std::abs(static_cast<double>(values[term * outcomes_ + k]));
            });
        },
        fit.dataset(dataset).values);
  };
  add("selected", fit.has("selected") ? "selected" : "coefficients");
  add("shap", "selection/importance");
  for (const std::string kind : built_in_importances) add(kind, "selection/" + kind);
}

void Stability::add_path(const Archive& fit) {
  const auto& entries = fit.get<double>("path/entry");
  add_rankings("lasso", fit, [&](Index term, Index k) { return entries[term * outcomes_ + k]; });
}

std::vector<double> Stability::frequencies(const std::string& method, Index outcome, Index size) const {
  const std::vector<Rankings>& resamples = resamples_.at(method);
  std::vector<double> counts(features_.size());
  for (const Rankings& rankings : resamples) {
    for (Index n = 0; n < std::min(size, std::ssize(rankings[outcome])); ++n) ++counts[rankings[outcome][n]];
  }
  for (double& count : counts) count /= static_cast<double>(resamples.size());
  return counts;
}

Archive Stability::archive() const {
  const Index features = std::ssize(features_);
  std::vector<std::string> methods;
  std::vector<Index> sizes;
  std::vector<double> values;
  std::vector<double> mean_sizes;
  Matrix<double> selected(features, outcomes_);
  for (const std::string& method : methods_) {
    const bool whole = method == "selected";
    for (const int size : whole ? std::vector{0} : sizes_) {
      // A list that holds every feature is the same in all resamples, and says nothing of stability.
      if (size >= features) continue;
      methods.push_back(method);
      sizes.push_back(size);
      for (Index k = 0; k < outcomes_; ++k) {
        const std::vector<double> shares = frequencies(method, k, whole ? features : size);
        values.push_back(stability_index(shares, static_cast<double>(resamples_.at(method).size())));
        mean_sizes.push_back(as_array(shares.data(), features).sum());
        if (whole) selected.col(k) = as_array(shares.data(), features);
      }
    }
  }
  const std::vector<Rankings>& selections = resamples_.at("selected");
  std::vector<std::uint8_t> marks(selections.size() * features * outcomes_);
  for (Index r = 0; r < std::ssize(selections); ++r) {
    for (Index k = 0; k < outcomes_; ++k) {
      for (const Index j : selections[r][k]) marks[(r * features + j) * outcomes_ + k] = 1;
    }
  }
  Archive stored;
  stored.put("features", features_);
  stored.put("method", methods);
  stored.put("size", sizes);
  stored.put("index", values, {std::ssize(methods), outcomes_});
  stored.put("mean_size", mean_sizes, {std::ssize(methods), outcomes_});
  stored.put_matrix("frequency", selected);
  stored.put("selected", marks, {std::ssize(selections), features, outcomes_});
  return stored;
}

}  // namespace pansurv
