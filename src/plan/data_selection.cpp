#include "plan/data_selection.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/text.hpp"

namespace pansurv {

void DataSelection::declare(Keys& keys) {
  keys.add("features", features,
           "The feature groups or `[columns]` sets that it takes. It can also take [another model's scores "
           "or selection](methods/stacking.md).");
  keys.add("columns", columns, "Keeps only these columns of `features`.");
  keys.add("exclude", exclude, "Columns to leave out.");
  keys.add("raw", raw, "Takes the features as they are, whatever `[preprocess]` sections say.");
  keys.choice("stacking", stacking, {"own", "all"},
              "Whether a regression gives each outcome only its own score and selected features from another "
              "model, or those of all outcomes.");
  keys.add("outcomes", outcomes, "The outcomes to model.");
  keys.add("where", where, "Limits the model to the people who meet this condition, such as `age>=50`.");
  keys.add("requires", required,
           "Limits the model to the people who have a value in each of these feature groups, or a score from "
           "each of these models. With `steps`, the word `step` stands for the group that a step adds.");
  keys.add("train_where", train_where,
           "Limits the people whom it learns from, but not those whom it scores.");
  keys.add("train_without", train_without,
           "It learns only from the people who have no value in any of these feature groups.");
  keys.choice("missing", missing, {"auto", "expected", "multiple", "indicator", "drop"},
              "How [missing values](methods/missing.md) are treated: by their expectation, by multiple "
              "imputation, by the mean and an indicator, or by dropping the person. `auto` is `expected` for "
              "most regressions, and otherwise `indicator`.");
  keys.add("imputations", imputations, "With `missing = multiple`: how many are pooled.")
      .at_least(2)
      .at_most(1000);
  keys.add("min_cases", min_cases,
           "An outcome with fewer events among the training participants is not fitted, and its scores are "
           "NaN.")
      .at_least(1);
}

std::vector<Index> names_matching(const std::vector<std::string>& patterns,
                                  const std::vector<std::string>& names, const std::string& where,
                                  std::string_view what) {
  if (patterns.empty()) bad_input("{}: name at least one {}", where, what);
  std::vector<bool> chosen(names.size());
  for (const std::string& pattern : patterns) {
    // An exact name means only itself, even if others differ from it just in letter case.
    const bool exact = std::ranges::count(names, pattern) > 0;
    bool any = false;
    for (std::size_t j = 0; j < names.size(); ++j) {
      if (!names[j].empty() && (exact ? names[j] == pattern : matches_pattern(pattern, names[j])))
        any = chosen[j] = true;
    }
    if (!any)
      bad_input("{}: no {} is called '{}'; {}", where, what, pattern, suggest_nearest(pattern, names));
  }
  std::vector<Index> positions;
  for (Index j = 0; j < std::ssize(names); ++j) {
    if (chosen[j]) positions.push_back(j);
  }
  return positions;
}

}  // namespace pansurv
