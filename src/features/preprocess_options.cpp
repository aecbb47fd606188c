#include "features/preprocess_options.hpp"

namespace pansurv {

void PreprocessOptions::declare(Keys& keys) {
  keys.add("fields", fields,
           "UKB-MDRMF's or PHESANT's table of fields, for their types, codings and exclusions.");
  keys.add("codings", codings,
           "UKB-MDRMF's or PHESANT's table of codings: order, reassignments, special codes and defaults.");
  keys.add("skip_rules", skip_rules, "A table of rules that fill a skipped question from a related field.");
  keys.add("not_applicable", not_applicable,
           "A table of conditions under which a blank means \"not applicable\", which is never imputed.");
  keys.choice("typing", typing, {"none", "ukb_mdrmf", "phesant"},
              "The [published rules](reference/preprocessing.md#typing) by which numbers are binned and rare "
              "values are removed.");
  keys.choice("scale", scale, {"auto", "none", "standard", "rank_normal"},
              "How continuous columns are scaled. `auto` is `standard` for `ukb_mdrmf`, `rank_normal` for "
              "`phesant`, and "
              "otherwise `none`.");
  keys.add("min_observed", min_observed,
           "Drops a column that is known for less than this share of the training participants.")
      .at_least(0)
      .at_most(1);
  keys.add("min_people", min_people,
           "Drops a column that fewer training participants have; `auto` is 500 for `phesant`, and otherwise "
           "0.")
      .at_least(0)
      .unset_as("auto");
  keys.add("residualise", residualise,
           "Replaces each continuous column by its residual from a linear regression on these covariates.");
  keys.choice(
      "impute", impute, {"mean", "neighbours", "forest"},
      "Fills gaps with the training mean or mode, from the nearest neighbours, or by random forests.");
  keys.add("indicators", indicators, "Adds a term for each column that marks who had no value.");
  keys.add("donors", donors,
           "The most training participants, drawn at random, that neighbours come from or forests are grown "
           "on.")
      .at_least(1);
  keys.add("neighbours", neighbours, "How many neighbours a missing value is taken from.")
      .at_least(1)
      .at_most(1000);
  keys.add("sweeps", sweeps, "Passes of the forests over all columns.").at_least(1).at_most(100);
  keys.add("trees", trees, "The number of trees in each forest.").at_least(1).at_most(1000);
  keys.add("depth", depth, "The greatest depth of a forest's trees.").at_least(1).at_most(20);
  keys.add("leaf", leaf, "The fewest participants in a leaf.").at_least(1);
  keys.add("predictors", predictors,
           "Each forest sees this many other columns or levels: those most correlated with its own.")
      .at_least(1);
  keys.add("components", components, "Replaces the group by at most this many principal components.")
      .at_least(1)
      .unset_as("none");
  keys.add("variance", variance,
           "Replaces the group by the fewest principal components that hold this share of its variance.")
      .above(0)
      .at_most(1)
      .unset_as("none");
}

}  // namespace pansurv
