#include "analyses/explain/explain_options.hpp"

#include <algorithm>

#include "core/text.hpp"

namespace pansurv {

void ExplainOptions::declare(Keys& keys) {
  keys.add("models", models, "The models to explain.");
  keys.add("outcomes", outcomes, "The outcomes to explain. A `vae` has all its latent values explained.");
  keys.add("people", people, "The most held-out participants to explain, drawn at random.").at_least(1);
  keys.add("references", references,
           "The number of training participants with whom each person is compared. `auto` is 1000 for a "
           "regression that is not stacked, and otherwise 64.")
      .at_least(1)
      .at_most(1e5)
      .unset_as("auto");
  keys.add("steps", steps,
           "For a deep network: 1 gives DeepSHAP, and more steps approach integrated gradients.")
      .at_least(1)
      .at_most(1024);
  keys.add("top", top, "The number of features that are listed for each outcome.").at_least(1).at_most(1000);
  keys.add("beeswarms", beeswarms,
           "The outcomes that get beeswarm plots. By default, the 50 with the most training events.");
  keys.add("personal", personal,
           "Outcomes for which each person's attributions are stored, in `explanations/personal`.");
  keys.add("covariates", covariates,
           "For a `vae`: columns to predict from neighbours in the latent space, besides age and sex.");
  keys.add("neighbours", neighbours, "For a `vae`: the numbers of neighbours to try.").at_least(1);
  keys.add("hidden_share", hidden_share, "For a `vae`: the share of cells that are hidden and then imputed.")
      .above(0)
      .below(1);
}

std::vector<Index> names_fitting(const std::vector<std::string>& patterns,
                                 const std::vector<std::string>& names) {
  std::vector<std::string> fitting;
  std::ranges::copy_if(patterns, std::back_inserter(fitting), [&](const std::string& pattern) {
    return std::ranges::any_of(names,
                               [&](const std::string& name) { return matches_pattern(pattern, name); });
  });
  return fitting.empty() ? std::vector<Index>() : names_matching(fitting, names, "explain", "outcome");
}

}  // namespace pansurv
