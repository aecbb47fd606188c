#include "analyses/discovery/scan_inputs.hpp"

#include <numeric>

#include "features/column_summaries.hpp"
#include "features/term_support.hpp"
#include "fitting/preprocessing_step.hpp"
#include "fitting/selection.hpp"
#include "fitting/stratum_labels.hpp"
#include "fitting/time_varying.hpp"
#include "models/linear/linear_model.hpp"
#include "parallel/progress.hpp"
#include "scan/cox_scan.hpp"
#include "survival/imputation_context.hpp"

namespace pansurv {
namespace {

FitFeatures agreed_features(const Workspace& workspace, const ModelSpec& spec) {
  std::optional<FitFeatures> features;
  workspace.world.agree([&] { features.emplace(workspace, spec, Split::no_fold, 0); });
  return std::move(features.value());
}

}  // namespace

ScanInputs::ScanInputs(const Workspace& workspace, const ScanSpec& spec)
    : workspace_(&workspace),
      spec_(&spec),
      fit_features_(agreed_features(workspace, spec.as_model)),
      outcomes_(spec.as_model.outcomes_in(workspace.cohort.outline())),
      covered_(rows_covered(workspace.world, workspace, spec.as_model,
                            places_in({0, workspace.cohort.people()}))) {
  workspace.world.agree([&] { find_variation(); });
  const Index eligible = std::ssize(covered_);
  covered_ = rows_with_strata(workspace.world, workspace.cohort, std::move(covered_), spec.as_model);
  const std::vector<Index> adjustments = spec.adjustments_in(workspace.cohort.outline());
  if (spec.options.data.missing == DataSelection::Missing::drop && !adjustments.empty() && !variation_)
    workspace.world.agree([&] { covered_ = complete_rows(workspace.cohort, covered_, adjustments); });
  if (std::ssize(covered_) < eligible) {
    say(workspace.world,
        "  note: scan {} leaves out {} participants who lack a stratum or, with `missing = drop`, an "
        "adjustment",
        spec.name(), eligible - std::ssize(covered_));
  }
  using enum ScanOptions::People;
  ScanOptions::People who = spec.options.people;
  if (who == automatic) who = fit_features_.inputs().earlier_models().empty() ? all : test;
  people_kind_ = who == all ? "all" : (who == test ? "test" : "training");
  const Split& split = workspace.split;
  std::ranges::set_intersection(
      covered_, who == all ? covered_ : (who == test ? split.test() : split.training(Split::no_fold)),
      std::back_inserter(people_));
  if (people_.empty()) {
    bad_input(
        "{}: none of {} participants is left to scan; check the split, `people`, `where` and `requires`",
        spec.section().where("people"), who == all ? "the" : "the " + people_kind_);
  }
  if (spec.options.gain && split.test().empty())
    bad_input("{}: there are no test participants to judge by; give [split] some",
              spec.section().where("gain"));

  workspace.world.agree([&] { find_sampling(); });
  variants_ = variants_of(workspace.world, workspace.cohort, spec, people_);
  find_features();
  if (!encoder_) choose_references();
  for (Index j = 0; j < features(); ++j) {
    const Index contrasts = std::ssize(feature(j).levels) - 1;
    first_term_.push_back(terms() + (contrasts < 1 || contrasts > CoxScan::most_terms ? 1 : contrasts));
  }
}

ScanInputs::ScanInputs(const ScanInputs& of_people, std::span<const Index> features)
    : workspace_(of_people.workspace_),
      spec_(of_people.spec_),
      fit_features_(*workspace_, spec_->as_model, Split::no_fold, 0),
      columns_(places_in({0, of_people.features()})),
      first_term_(of_people.first_term_),
      outcomes_(of_people.outcomes_),
      asked_(of_people.asked_),
      variants_(of_people.variants_),
      variation_(of_people.variation_) {
  const Cohort& cohort = workspace_->cohort;
  std::vector<Column> columns;
  for (const Index j : columns_) columns.push_back(of_people.feature(j));
  const BoundColumns at_baseline(columns, fit_features_.source());
  std::vector<Index> used = columns_besides_features(), needed;
  for (const Index j : features) used.push_back(at_baseline.places()[j]);
  if (options().data.missing == DataSelection::Missing::drop)
    needed = spec_->adjustments_in(cohort.outline());
  for (const std::string& name : options().strata)
    needed.push_back(cohort.outline().column_named(name, "strata"));
  if (const std::optional<Index> offset = spec_->offset_in(cohort.outline())) {
    used.push_back(*offset);
    needed.push_back(*offset);
  }
  episodes_ = std::make_unique<ScanEpisodes>(cohort, fit_features_.source(), variation_.value(),
                                             of_people.people_, outcomes_, used, needed);
  source_ = &with_references_.emplace(std::move(columns), episodes_->source());
  people_ = episodes_->rows();
  if (people_.empty())
    bad_input("{}: nobody is followed with all of `adjust` known", spec_->section().where("missing"));
  ages_ = episodes_->follow_up().repeated(cohort.follow_up(of_people.people_, {}).age);
  weights_ = weights_of(people_);

  // Robust errors must add up a person's episodes before squaring them.
  if (weights_.empty() && of_people.clusters_.empty() && !episodes_->follow_up().has_repeated_events())
    return;
  std::vector<double> clusters = of_people.clusters_;
  clusters.resize(of_people.people_.size(), not_a_number);
  double unused = 0;
  for (const double cluster : clusters) unused = std::fmax(unused, std::floor(cluster));
  for (double& cluster : clusters) cluster = std::isnan(cluster) ? ++unused : cluster;
  clusters_ = episodes_->follow_up().repeated(clusters);
}

void ScanInputs::find_variation() {
  variation_ = variation_of(*workspace_, spec_->as_model);
  if (!variation_ || (!options().gain && options().interactions == ScanOptions::Interactions::none)) return;
  bad_input(
      "{}: this takes each person at baseline; ask for it in a scan with `time_varying = none` and no offset",
      spec_->section().where(options().gain ? "gain" : "interactions"));
}

std::vector<Index> ScanInputs::columns_besides_features() const {
  const Cohort& cohort = workspace_->cohort;
  return varying_columns(cohort, spec_->as_model.model(), spec_->adjustments_in(cohort.outline()));
}

std::vector<double> ScanInputs::values_of(Index column, const Rows& rows) const {
  std::vector<double> values(rows.size());
  raw_columns().read_columns(rows, {&column, 1}, values.data());
  return values;
}

std::vector<double> ScanInputs::weights_of(const Rows& rows) const {
  if (options().weights.empty()) return {};
  const std::string where = spec_->section().where("weights");
  const Index column = workspace_->cohort.outline().column_named(options().weights, where);
  std::vector<double> values = values_of(column, rows);
  // As in the evaluation, whoever lacks one of the study's weights is outside its sample.
  std::ranges::replace_if(
      values, [&](double weight) { return spec_->has_weights_of_study && std::isnan(weight); }, 0);
  return scaled_weights(Communicator::self(), workspace_->cohort.columns()[column], std::move(values), where);
}

void ScanInputs::find_sampling() {
  const Workspace& workspace = *workspace_;
  weights_ = weights_of(people_);
  if (options().gain) covered_weights_ = weights_of(covered_);
  if (!options().cluster.empty()) {
    clusters_ = values_of(
        workspace.cohort.outline().column_named(options().cluster, spec_->section().where("cluster")),
        people_);
  } else {
    clusters_ = clusters_of(workspace, people_);
  }
}

void ScanInputs::find_features() {
  const Workspace& workspace = *workspace_;
  const ModelInputs& inputs = fit_features_.inputs();
  source_ = &fit_features_.source();
  columns_ = fit_features_.columns();
  const auto is_transformed = [&](Index j) { return inputs.transforms(source_->columns()[j].group); };
  if (inputs.earlier_models().empty() && std::ranges::none_of(columns_, is_transformed)) return;

  FitPeople learners{{}, {}, [&] { return covered_; }};
  std::ranges::set_intersection(covered_, workspace.split.training(Split::no_fold),
                                std::back_inserter(learners.training));
  std::ranges::set_intersection(covered_, workspace.split.validation(),
                                std::back_inserter(learners.validation));
  if (learners.training.empty()) {
    bad_input(
        "{}: these features are prepared on training participants, and `where` and `requires` leave none",
        spec_->section().where("features"));
  }
  const Archive preprocessing = preprocessing_of(workspace.world, workspace, fit_features_, learners);
  const Encoder& encoder = encoder_.emplace(preprocessing, fit_features_.source());
  source_ = &encoder.features();
  columns_ = every_column(*source_);
  for (const Index k : inputs.own_terms() ? outcomes_ : std::vector<Index>()) {
    std::vector<bool>& asked = asked_.emplace_back(columns_.size());
    for (const Index term :
         fit_features_.own_terms(preprocessing, encoder, workspace.cohort.outcomes()[k].name))
      asked[&encoder.column_of(term) - source_->columns().data()] = true;
  }
}

/// The scan compares a category's levels with the first, so a rare one gives way as it does in a model.
void ScanInputs::choose_references() {
  std::vector<Index> categories;
  std::ranges::copy_if(columns_, std::back_inserter(categories),
                       [&](Index j) { return source_->columns()[j].categorical; });
  if (categories.empty()) return;
  const Communicator& world = workspace_->world;
  const ColumnSummaries summaries(world, *source_, categories, share_of(world, people_));
  std::vector<Column> reordered;
  Index category = 0;
  for (const Index j : columns_) {
    Column& column = reordered.emplace_back(source_->columns()[j]);
    if (!column.categorical || column.levels.empty()) {
      category += column.categorical ? 1 : 0;
      continue;
    }
    const auto reference = column.levels.begin() + default_reference(summaries.counts_of(category++));
    std::rotate(column.levels.begin(), reference, reference + 1);
  }
  source_ = &with_references_.emplace(std::move(reordered), *source_);
  columns_ = every_column(*source_);
}

std::vector<Regressor> ScanInputs::read(const Rows& rows, std::span<const Index> features) const {
  std::vector<Index> columns;
  for (const Index j : features) columns.push_back(columns_[j]);
  return read_regressors(*source_, rows, columns);
}

Timeline ScanInputs::timeline(const Rows& rows, Range outcomes, const ScanVariant* variant) const {
  const Communicator& self = Communicator::self();
  const Cohort& cohort = workspace_->cohort;
  const TimeScale scale = workspace_->study.time.scale;
  std::vector<std::string> columns = options().strata;
  if (variant != nullptr && variant->kind == ScanVariant::Kind::matched) columns.push_back(variant->by);
  const std::vector<int> strata = stratum_numbers(self, raw_columns(), cohort.outline(), rows, columns);
  if (episodes_) return episodes_->timeline(outcomes, scale, strata, variant);
  FollowUp follow_up = cohort.follow_up(rows, std::span(outcomes_).subspan(outcomes.begin, outcomes.size()));
  if (variant != nullptr) restrict_follow_up(*variant, cohort, rows, follow_up);
  return {self, follow_up, scale, strata};
}

Matrix<double> ScanInputs::with_risk_set_columns(const Rows& rows, const Matrix<double>& values) const {
  const Communicator& self = Communicator::self();
  const Cohort& cohort = workspace_->cohort;
  std::vector<double> ages;
  if (workspace_->study.time.scale == TimeScale::age)
    ages = episodes_ ? ages_ : cohort.follow_up(rows, {}).age;
  return pansurv::with_risk_set_columns(
      self, values, ages, stratum_numbers(self, raw_columns(), cohort.outline(), rows, options().strata));
}

FeatureBlock::FeatureBlock(const ScanInputs& inputs, const Rows& rows, Range features)
    : FeatureBlock(inputs, rows, places_in(features)) {}

FeatureBlock::FeatureBlock(const ScanInputs& inputs, const Rows& rows, std::vector<Index> features)
    : features_(std::move(features)) {
  for (Regressor& raw : inputs.read(rows, features_)) {
    const Index levels = std::ssize(inputs.feature(features_[candidates_.size()]).levels);
    if (levels > 2 && levels - 1 <= CoxScan::most_terms) {
      candidates_.push_back(levels_of(raw, levels));
    } else {
      // The scan itself declines a candidate with too many terms.
      const Regressor* kept = &regressors_.emplace_back(std::move(raw));
      candidates_.push_back({std::vector(std::max<Index>(1, levels - 1), kept)});
    }
  }
}

Candidate FeatureBlock::levels_of(const Regressor& category, Index levels) {
  // If nobody here has the first level, the next that somebody has is the reference, and its term is empty.
  bool has_reference = indicator_of(category, 0).deviation() > 0;
  Candidate candidate;
  for (Index level = 1; level < levels; ++level) {
    Regressor& term = regressors_.emplace_back(indicator_of(category, level));
    if (!has_reference && term.deviation() > 0) {
      term = indicator_of(category, 0);
      has_reference = true;
    }
    candidate.terms.push_back(&term);
  }
  return candidate;
}

}  // namespace pansurv
