#include "analyses/discovery/scan_spec.hpp"

#include "analyses/evaluation/study_design.hpp"
#include "cohort/column_answers.hpp"
#include "cohort/follow_up_period.hpp"
#include "cohort/split.hpp"
#include "fitting/selection.hpp"
#include "models/linear/cox.hpp"
#include "plan/model_inputs.hpp"
#include "survival/ordering.hpp"

namespace pansurv {
namespace {

std::unique_ptr<Model> cox_like(const ScanOptions& options) {
  TermSelection terms;
  terms.strata = options.strata;
  terms.weights = options.weights;
  auto cox = std::make_unique<CoxModel>();
  cox->take_terms(terms);
  cox->set_time_varying(options.time_varying);
  return cox;
}

ScanOptions with_weights_named(ScanOptions options, const Study& study) {
  if (options.weights == "none") options.weights.clear();
  if (options.weights == "auto") options.weights = sampling_weights_column(study);
  return options;
}

}  // namespace

void ScanOptions::declare(Keys& keys) {
  keys.add("features", data.features,
           "As in a model: feature groups, `MODEL:selected`, or a model's scores.");
  keys.add("columns", data.columns, "Keeps only these columns of `features`.");
  keys.add("exclude", data.exclude, "Columns to leave out.");
  keys.add("raw", data.raw, "Takes the features as they are, whatever `[preprocess]` sections say.");
  keys.add("outcomes", data.outcomes, "The outcomes to test the features against.");
  keys.choice("people", people, {"auto", "all", "train", "test"},
              "The people whom the scan takes. `auto` takes the test participants if `features` names a "
              "model, and otherwise all.");
  keys.add("where", data.where, "Limits the scan to the people who meet this condition, such as `age>=50`.");
  keys.add("requires", data.required,
           "Limits the scan to people who have a value in each of these feature groups.");
  keys.add("adjust", adjust, "Columns for the adjusted hazard ratios, which come beside the crude ones.");
  keys.add("strata", strata, "Columns whose combinations each get a baseline hazard of their own.");
  time_varying.declare(keys);
  keys.add("offset", time_varying.offset,
           "A column that is added to the log hazard. Whoever lacks it is left out.");
  keys.choice("missing", data.missing, {"auto", "expected", "multiple", "indicator", "drop"},
              "How [missing values](methods/missing.md) in `adjust` are treated; `auto` is `expected`. "
              "`multiple` imputes the features' gaps too.");
  keys.add("imputations", data.imputations, "With `missing = multiple`: how many are pooled.")
      .at_least(2)
      .at_most(1000);
  keys.add("weights", weights,
           "A column of sampling weights, or `none`. `auto` takes those of the evaluation, if it has any. "
           "Standard errors and tests become robust.");
  keys.add("cluster", cluster,
           "A column within whose values people may be alike. By default it is the split's.");
  keys.add("subgroups", subgroups,
           "Columns within each of whose values the fits are repeated, with a test of interaction.");
  keys.add("lags", lags, "Repeats the fits without each of these first years of follow-up.").above(0);
  FollowUpPeriod::declare(keys, periods);
  keys.add("matched", matched, "A column of matched sets, within which the fits are repeated.");
  keys.add("min_cases", min_cases, "A feature and outcome with fewer events are not tested.").at_least(1);
  keys.choice("correction", correction, correction_names,
              "For multiple testing: Benjamini and Hochberg's false discovery rate, or Bonferroni's bound.");
  keys.choice("family", family, {"scan", "outcome"},
              "Whether all tests are corrected together, or each outcome's.");
  keys.add("level", level, "The largest corrected p-value that counts as significant.").above(0).below(1);
  keys.add("nonlinear", nonlinear, "Tests each number for a departure from a straight line.");
  keys.choice("interactions", interactions, {"none", "unconfirmed", "all"},
              "Tests the interaction of `all` pairs of features, or of those in which one is not significant "
              "(`unconfirmed`).");
  keys.add("gain", gain, "Gives what each feature adds to the C of `adjust`, among the test participants.");
}

std::vector<std::pair<std::string, std::string>> ScanOptions::groupings() const {
  std::vector<std::pair<std::string, std::string>> columns{{cluster, "cluster"}, {matched, "matched"}};
  for (const std::string& column : strata) columns.emplace_back(column, "strata");
  for (const std::string& column : subgroups) columns.emplace_back(column, "subgroups");
  std::erase_if(columns, [](const auto& entry) { return entry.first.empty(); });
  return columns;
}

ScanSpec::ScanSpec(const Study& study, const Section& written)
    : options(with_weights_named(read_options<ScanOptions>(written), study)),
      has_weights_of_study(!options.weights.empty() && read_options<ScanOptions>(written).weights == "auto"),
      as_model(written, options.data, "cox", cox_like(options)) {}

std::vector<Index> ScanSpec::adjustments_in(const CohortOutline& outline) const {
  std::vector<std::string> names;
  for (const Column& column : outline.columns) names.push_back(column.group.empty() ? "" : column.name);
  const std::string where = section().where("adjust");
  std::vector<Index> found;
  for (const std::string& word : options.adjust) {
    std::ranges::copy(word.find('*') == std::string::npos ? std::vector{outline.column_named(word, where)}
                                                          : names_matching({word}, names, where, "feature"),
                      std::back_inserter(found));
  }
  sort_distinct(found);
  return found;
}

std::optional<Index> ScanSpec::offset_in(const CohortOutline& outline) const {
  if (options.time_varying.offset.empty()) return std::nullopt;
  const Index j = outline.column_named(options.time_varying.offset, section().where("offset"));
  if (outline.columns[j].categorical)
    bad_input("{}: column '{}' holds text or categories; give numbers", section().where("offset"),
              outline.columns[j].name);
  return j;
}

void ScanSpec::check(const Study& study, const CohortOutline& outline) const {
  constexpr Index most_adjustments = 500;
  constexpr Index most_pairs = 100'000'000;
  const ModelInputs inputs(study, outline, as_model);
  [[maybe_unused]] const Coverage checked(study, outline, as_model);
  for (const auto& [column, key] : options.groupings()) outline.column_named(column, section().where(key));
  check_conditions(outline, as_model.conditions(), section().where("where"));
  Index terms = 0;
  for (const Index j : adjustments_in(outline))
    terms += std::max<Index>(1, std::ssize(outline.columns[j].levels) - 1);
  if (terms > most_adjustments) {
    bad_input("{}: these make {} terms, and a scan takes {}; put a column with many levels under `strata`",
              section().where("adjust"), terms, most_adjustments);
  }
  const Index pairs = std::ssize(inputs.features()) * std::ssize(as_model.outcomes_in(outline));
  if (pairs > most_pairs && inputs.selectors().empty()) {
    bad_input("{}: {} pairs of a feature and an outcome, and a scan takes {}; split it by `outcomes`",
              section().where("features"), pairs, most_pairs);
  }

  const auto split = read_options<SplitOptions>(study.split);
  if (!split.folds && (split.centre.empty() || !split.test_centres.empty())) return;
  const bool from_models = !inputs.earlier_models().empty();
  if (from_models &&
      (options.people == ScanOptions::People::automatic || options.people == ScanOptions::People::test)) {
    bad_input(
        "{}: with folds, the stored model has seen everyone, and nobody is left to confirm it on; split by "
        "`fractions`, or set `people = all` for p-values that are too small",
        section().where("features"));
  }
  const auto is_transformed = [&](const Column& column) { return inputs.transforms(column.group); };
  if (options.gain && (from_models || std::ranges::any_of(inputs.features(), is_transformed))) {
    bad_input(
        "{}: with folds, it takes only features that nothing was learnt for; name plain groups with `raw = "
        "yes`, "
        "or split by `fractions`",
        section().where("gain"));
  }
}

}  // namespace pansurv
