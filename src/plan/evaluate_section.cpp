#include "plan/evaluate_section.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/text.hpp"

namespace pansurv {
namespace {

/// In the order of Statistic, and then the words for several.
const std::vector<std::string> statistic_words = {"uno", "within_age_sex", "auc",    "horizons", "tertiles",
                                                  "all", "auto",           "c_index"};

}  // namespace

void EvaluateOptions::declare(Keys& keys) {
  keys.add("horizons", horizons, "Years after baseline at which absolute risk is predicted and judged.")
      .above(0)
      .at_most(150);
  keys.choice("death", death, {"competes", "censors"},
              "Whether death competes with the diseases. `censors` gives the risk if nobody died first.");
  keys.add(
      "personal", personal,
      "Adds each person's relative and excess risks, risk bands and ranked diseases to the predictions.");
  keys.add("age_bands", age_bands,
           "With `personal`: the ages at which the bands start within which people are compared.")
      .above(0);
  keys.add("bootstrap", bootstrap, "The number of resamples for the 95% intervals; 0 gives no intervals.")
      .at_least(0)
      .at_most(100000);
  keys.add("optimism", optimism,
           "The number of bootstrap refits by which C and the calibration slope are [corrected for "
           "optimism](methods/risk.md#optimism).")
      .at_least(0)
      .at_most(10000);
  keys.add("reference", reference, "The model that the others are compared with.");
  keys.add(
      "statistics", statistics,
      "Any of `c_index` (always given), `uno`, `within_age_sex`, `auc`, `horizons` and `tertiles`, or `all`. "
      "`auto` is `all` with horizons and `c_index` without.");
  keys.choice(
      "scale", scale, {"model", "followup", "age"},
      "The time scale of C. On another than its own, a model ranks people by risk at the first horizon.");
  keys.add("min_events", min_events, "Intervals, tests, hazard ratios and summaries need this many events.")
      .at_least(1);
  keys.add("thresholds", thresholds, "The risks at which net benefit is computed.").at_least(0).below(1);
  keys.add("adjust", adjust, "Columns that the score's hazard ratios are adjusted for, beside age and sex.");
  keys.add("by", by, "Columns, such as sex, within each of whose values the models are judged too.");
  keys.add("skip_years", skip_years, "Also evaluates with each of these first years of follow-up left out.")
      .above(0)
      .at_most(100);
}

void EvaluateSection::declare(Keys& keys) {
  common.declare(keys);
  keys.add(
      "weights", weights,
      "The column of sampling weights for all statistics and cut-offs, or `none`. `auto` takes that of the "
      "first model that has `weights`.");
  keys.add("censoring_by", censoring_by,
           "Columns whose values each get a censoring curve of their own, or `none`. `auto` takes "
           "`participants.provider` and `split.centre`.");
  keys.add("risk_categories", risk_categories,
           "The risks at which a new category starts, such as `0.05 0.1`. Asks for reclassification against "
           "the reference.")
      .above(0)
      .below(1);
}

EvaluateOptions EvaluateOptions::read(const Section& section) {
  const auto all = read_options<EvaluateSection>(section);
  EvaluateOptions options = all.common;
  const auto require_rising = [&](const char* key, const std::vector<double>& values) {
    constexpr std::size_t longest = 200;
    if (values.size() > longest) bad_input("{}: give at most {} values", section.where(key), longest);
    if (std::ranges::adjacent_find(values, std::greater_equal()) == values.end()) return;
    bad_input("{}: write the values in rising order, each once", section.where(key));
  };
  require_rising("horizons", options.horizons);
  require_rising("age_bands", options.age_bands);
  require_rising("thresholds", options.thresholds);
  require_rising("risk_categories", all.risk_categories);
  require_rising("skip_years", options.skip_years);
  for (const std::string& word : options.statistics) {
    if (std::ranges::count(statistic_words, word) > 0) continue;
    bad_input("{}: '{}' is not a statistic; {}", section.where("statistics"), word,
              suggest_nearest(word, statistic_words));
  }
  const auto require_horizons = [&](bool needed, const char* key) {
    if (!needed || !options.horizons.empty()) return;
    bad_input("{}: this needs absolute risks; set evaluate.horizons, such as `horizons = 5 10`",
              section.where(key));
  };
  require_horizons(options.personal, "personal");
  require_horizons(!all.risk_categories.empty(), "risk_categories");
  require_horizons(std::ranges::count(options.statistics, "horizons") > 0, "statistics");
  return options;
}

void EvaluateOptions::check_reference(const Section& section, const std::vector<std::string>& models) const {
  if (reference.empty() || std::ranges::count(models, reference) > 0) return;
  bad_input("{}: there is no model '{}'; {}", section.where("reference"), reference,
            suggest_nearest(reference, models));
}

void EvaluateOptions::check_scale(const Section& section, TimeScale of_model) const {
  if (scale_for(of_model) == of_model || !horizons.empty()) return;
  bad_input(
      "{}: a model fitted on the {} scale ranks people on this one by absolute risk; set evaluate.horizons",
      section.where("scale"), name_of(of_model));
}

bool EvaluateOptions::wants(Statistic statistic) const {
  const auto has = [&](const std::string& word) { return std::ranges::count(statistics, word) > 0; };
  if (statistic == Statistic::horizons && horizons.empty()) return false;
  return has(statistic_words[static_cast<int>(statistic)]) || has("all") ||
         (has("auto") && !horizons.empty());
}

void SubsetOptions::declare(Keys& keys) {
  keys.add("where", where, "The condition that its test participants meet, such as `centre=Leeds age>=60`.");
  keys.add("skip_years", skip_years, "Leaves out the first years of follow-up, and those who exit in them.")
      .at_least(0)
      .at_most(100);
}

void PredictOptions::declare(Keys& keys) {
  keys.add(
          "models", models,
          "The `models` folder of an earlier study, or the output folder that holds it; or one model's file.")
      .required();
  keys.add("only", only, "The names of the models to apply, with any that feed them. By default all are.");
  keys.add("csv", csv, "Also writes `predictions/NAME.csv`, with a row for each person and outcome.");
  keys.choice("recalibrate", recalibrate, {"none", "baseline", "slope"},
              "Fits the models' `baseline` hazards to this cohort, or their `slope` too, and saves them as "
              "new models.");
}

}  // namespace pansurv
