#include "fitting/prepared_fit.hpp"

#include <cmath>

#include "cohort/outcome_subset.hpp"
#include "core/random.hpp"
#include "features/moving_terms.hpp"
#include "fitting/preprocessing_step.hpp"
#include "fitting/selection.hpp"
#include "fitting/stratum_labels.hpp"
#include "metrics/concordance.hpp"
#include "models/trajectory/trajectory.hpp"
#include "stats/statistics.hpp"

namespace pansurv {
namespace {

/// The share of the training people that validate, when a fit needs some and the study has none.
constexpr double inner_validation_share = 0.15;

/// Poisson with mean 1: how often a resample has a person. Keyed by cluster, it resamples whole clusters.
int refit_weight(std::uint64_t seed, std::uint64_t key, int refit) {
  Random random(seed, Purpose::refit_resample, key, refit);
  return poisson_weight(random);
}

/// Leaves nobody at risk for these outcomes.
void close_outcomes(FollowUp& follow_up, const std::vector<bool>& closed) {
  const int of_nobody = add_empty_class(follow_up);
  for (Index k = 0; k < follow_up.outcomes(); ++k) {
    if (closed[k]) follow_up.exit_class[k] = of_nobody;
  }
  for (Record& record : follow_up.records) {
    if (closed[record.outcome]) record = {record.outcome, Status::excluded, not_a_number};
  }
}

bool fills_by_expectation(const ModelSpec& spec, const ModelInputs& inputs, Index terms) {
  // The time to fill a person's gaps grows with the square of the terms. An unpenalised fit pays as much for
  // its Hessian anyway, but a wide penalised one would be slowed down.
  constexpr Index few_terms = 200;
  using enum DataSelection::Missing;
  const DataSelection::Missing missing = spec.data().missing;
  if (missing != automatic) return missing == expected || missing == multiple;
  const ModelTraits traits = spec.model().traits();
  return traits.hazard_ratios &&
         (terms <= few_terms || (traits.unpenalised && !traits.chooses_terms && !inputs.own_terms()));
}

}  // namespace

PreparedFit::PreparedFit(Communicator group, const Workspace& workspace, const Fit& fit,
                         const std::vector<Index>& outcomes)
    : group_(std::move(group)),
      workspace_(&workspace),
      fit_(&fit),
      features_(workspace, *fit.spec, fit.fold, fit.replicate, fit.is_rehearsal),
      outcomes_(outcomes) {
  const Split& split = workspace.split;
  const auto eligible = [&](Rows rows) {
    return complete(rows_learnt_from(group_, workspace, *fit.spec, std::move(rows)));
  };
  const bool everyone = fit.people == Fit::People::everyone;
  Rows training = everyone ? places_in({0, workspace.cohort.people()}) : split.training(fit.fold);
  // A time-varying fit drops incomplete episodes, not the people who are incomplete at baseline.
  std::optional<Variation> variation;
  group_.agree([&] { variation = variation_of(workspace, *fit.spec); });
  training = variation ? rows_learnt_from(group_, workspace, *fit.spec, std::move(training))
                       : eligible(std::move(training));
  if (fit.cross_fold != Fit::whole) {
    std::erase_if(training, [&](Index row) {
      return cross_fold_of(workspace, row, fit.spec->options().cross_folds) == fit.cross_fold;
    });
  }
  validation_ = sample_of(eligible(everyone ? Rows() : split.validation()), outcomes);
  if (!has_events(validation_)) {
    Rows inner;
    if (fit.is_trial || fit.spec->model().traits().stops_early) {
      const auto held_out = [&](Index row) { return split.inner_draw(row) < inner_validation_share; };
      std::ranges::copy_if(training, std::back_inserter(inner), held_out);
      std::erase_if(training, held_out);
    }
    validation_ = sample_of(inner, outcomes);
  }
  if (fit.share < 1) {
    std::erase_if(training, [&](Index row) {
      return Random(workspace.study.seed(), Purpose::discovery, split.key_of(row), fit.draw).uniform() >=
             fit.share;
    });
  }
  if (fit.people == Fit::People::resampled) {
    Rows drawn;
    for (const Index row : training) {
      Random random(~workspace.study.seed(), Purpose::refit_resample, split.key_of(row), fit.draw);
      drawn.insert(drawn.end(), poisson_weight(random), row);
    }
    training = std::move(drawn);
  }
  if (training.empty()) {
    bad_input("{}: [{}] has no training participants; check the split, `where`, `requires` and `missing`",
              fit.spec->section().place, fit.spec->section().title());
  }
  training_ = sample_of(training, outcomes);
  training_.clusters = clusters_of(workspace, training_.rows);
  for (const Index row : training_.rows) {
    training_.inner_draws.push_back(split.inner_draw(row));
    if (fit.refit != Fit::no_refit)
      training_.weights.push_back(refit_weight(workspace.study.seed(), split.key_of(row), fit.refit));
  }
  if (!variation) return;
  at_baseline_ = sample_of(complete(training), outcomes);
  episodes_ = std::make_unique<FitEpisodes>(group_, workspace, *fit.spec, *variation, features_, outcomes,
                                            training_, validation_);
}

void PreparedFit::preprocess() {
  const Workspace& workspace = *workspace_;
  const auto everyone = [&] {
    Rows rows = places_in({0, workspace.cohort.people()});
    return complete(rows_covered(group_, workspace, *fit_->spec, std::move(rows)));
  };
  const FitPeople people{group_.gather_all(training_.rows), group_.gather_all(validation_.rows), everyone};
  preprocessing_ = episodes_ ? episodes_->preprocessing(group_, features_)
                             : preprocessing_of(group_, workspace, features_, people);
  Rows own = people.training;
  own.insert(own.end(), people.validation.begin(), people.validation.end());
  const EpisodeSample* const of_training = episodes_ ? &episodes_->of_training() : nullptr;
  const EpisodeSample* const of_validation = episodes_ ? episodes_->of_validation() : nullptr;
  for (const EpisodeSample* sample : {of_training, of_validation}) {
    if (sample != nullptr) own.insert(own.end(), sample->rows.begin(), sample->rows.end());
  }
  EpisodeCohort& source =
      own_rows_.emplace(workspace.cohort, episodes_ ? episodes_->source() : features_.source(), own);
  source.of_training = of_training;
  source.of_validation = of_validation;
  fit_->spec->model().adapt_terms(
      {group_, label(), Encoder(preprocessing_, source).features(), training_rows()}, preprocessing_);
  const std::vector<TermOrigin> origins = term_origins(preprocessing_);
  const Index terms =
      std::ssize(origins) - std::ranges::count(origins, TermOrigin::Kind::gap_indicator, &TermOrigin::kind);
  if (follows_records(fit_->spec->model())) {
    if (fills_by_expectation(*fit_->spec, features_.inputs(), terms))
      bad_input("{}: a `trajectory` model cannot fill gaps that way; remove the key",
                fit_->spec->section().where("missing"));
    const RecordFiles files(workspace.cohort, workspace.study.options.cohort);
    const std::vector<Column> columns = Encoder(preprocessing_, source).features().columns();
    const auto is_transformed = [&](const std::string& group) {
      return features_.inputs().transforms(group);
    };
    MovingTerms::add_to(preprocessing_, columns, files,
                        {group_, training_.rows, training_.follow_up, is_transformed});
    group_.agree([&] { kept_by_model_.get<MovingTerms>(preprocessing_, columns, files); });
  }
  if (fills_by_expectation(*fit_->spec, features_.inputs(), terms))
    Encoder::learn_expectations(group_, preprocessing_, source, training_rows(),
                                fit_->people == Fit::People::everyone);
  encoder_.emplace(preprocessing_, source);
  tests_terms_ = has_valid_tests(*fit_->spec, features_.inputs()) &&
                 (fit_->people == Fit::People::everyone || stands_for_everyone());
}

bool PreparedFit::stands_for_everyone() const {
  const Fit plain{.spec = fit_->spec};
  return fit_->people_fingerprint().value() == plain.people_fingerprint().value() && !fit_->is_trial &&
         fit_->refit == Fit::no_refit && !preprocessing_.has("groups/name") &&
         std::ssize(workspace_->split.training(Split::no_fold)) == workspace_->cohort.people();
}

void PreparedFit::check_keys_of(const Model& model) {
  Checkpoint none;
  model.check(job_on(encoder_.value(), {0, std::ssize(outcomes_)}, none, kept_by_model_));
}

std::string PreparedFit::label() const {
  std::string text = "model " + fit_->spec->name();
  if (fit_->is_trial) text += ", a trial";
  if (fit_->fold != Split::no_fold) text += fmt::format(", fold {}", fit_->fold + 1);
  if (fit_->cross_fold != Fit::whole) text += fmt::format(", cross-fit {}", fit_->cross_fold + 1);
  if (!fit_->is_trial && features_.inputs().replicates() > 1)
    text += fmt::format(", replicate {}", fit_->replicate + 1);
  if (fit_->refit != Fit::no_refit) text += fmt::format(", refit {}", fit_->refit + 1);
  return text;
}

Rows PreparedFit::complete(Rows rows) const {
  if (fit_->spec->data().missing != DataSelection::Missing::drop) return rows;
  Rows mine;
  group_.agree(
      [&] { mine = complete_rows(features_.source(), share_of(group_, rows), features_.columns()); });
  return group_.gather_all(mine);
}

Sample PreparedFit::sample_of(const Rows& rows, const std::vector<Index>& outcomes) const {
  Sample sample;
  sample.people = std::ssize(rows);
  const std::span<const Index> mine = share_of(group_, rows);
  sample.rows.assign(mine.begin(), mine.end());
  group_.agree([&] { sample.follow_up = workspace_->cohort.follow_up(mine, outcomes); });
  return sample;
}

bool PreparedFit::has_events(const Sample& sample) const {
  return group_.any(std::ranges::count(sample.follow_up.records, Status::event, &Record::status) > 0);
}

void PreparedFit::set_aside_rare_outcomes() {
  counts_ = episodes_ ? episodes_->of_training().follow_up.count_outcomes(group_, training_.follow_up)
                      : count_outcomes(group_, training_.follow_up);
  const int min_cases = fit_->spec->data().min_cases;
  std::vector<bool> rare;
  for (const OutcomeCounts& counts : counts_) rare.push_back(min_cases > 1 && counts.events < min_cases);
  if (std::ranges::count(rare, true) == 0) return;
  close_outcomes(training_.follow_up, rare);
  close_outcomes(validation_.follow_up, rare);
}

FitJob PreparedFit::job_on(const Encoder& terms, Range part, Checkpoint& checkpoint, FitCache& kept) const {
  const Study& study = workspace_->study;
  const DataSelection& data = fit_->spec->data();
  return {.comm = group_,
          .label = label(),
          .seed = Random(study.seed(), Purpose::replicate, fit_->replicate).bits(),
          .time = study.time,
          .cohort = own_rows_.value(),
          .encoder = terms,
          .training = training_,
          .validation = validation_,
          .outcomes = part,
          .budget = fit_->budget,
          .checkpoint = checkpoint,
          .prepared = kept,
          .cohort_outcomes = outcomes_,
          .tests_terms = tests_terms_,
          .has_valid_errors = has_valid_tests(*fit_->spec, features_.inputs()),
          .imputations = data.missing == DataSelection::Missing::multiple ? data.imputations : 0};
}

FitResult PreparedFit::fit_chosen_terms(const Encoder& offered, Range part, Checkpoint& checkpoint) {
  const Model& model = fit_->spec->model();
  const FitJob job = job_on(offered, part, checkpoint, kept_by_model_);
  if (!model.traits().chooses_terms) return FitResult(with_offset(job, model.fit(job)));
  Archive reasons;
  const std::vector<Index> chosen = model.choose_terms(job, reasons);
  const Encoder narrow = offered.with_terms(chosen);
  FitCache kept_for_this_outcome;
  FitResult result(model.fit(job_on(narrow, part, checkpoint, kept_for_this_outcome)));
  result.widen_to_all_terms(chosen, offered.terms(), part.begin);
  result.add(std::move(reasons));
  return result;
}

FitResult PreparedFit::fit_outcomes(Range part, Checkpoint& checkpoint) {
  const Encoder& all_terms = encoder_.value();
  if (!features_.inputs().own_terms()) return fit_chosen_terms(all_terms, part, checkpoint);
  const std::vector<Index> own_terms = features_.own_terms(
      preprocessing_, all_terms, workspace_->cohort.outcomes()[outcomes_[part.begin]].name);
  kept_by_model_.clear();
  FitResult result = fit_chosen_terms(all_terms.with_terms(own_terms), part, checkpoint);
  result.widen_to_all_terms(own_terms, all_terms.terms(), part.begin);
  return result;
}

Archive PreparedFit::run(Range part, Checkpoint& checkpoint) {
  if (!encoder_) preprocess();
  if (counts_.empty()) set_aside_rare_outcomes();
  if (fit_->is_trial) return run_trial(part, checkpoint).archive();
  FitResult result = fit_outcomes(part, checkpoint);
  if (fit_->refit != Fit::no_refit) {
    Archive kept;
    if (group_.is_root()) kept.put("coefficients", result.datasets().dataset("coefficients"));
    return kept;
  }
  // The preprocessing can be large, and is the same in all of a fit's jobs and, as a rule, its replicates.
  if (part.begin == 0 && (fit_->replicate == 0 || features_.inputs().replicates_differ_in_features()))
    result.set_preprocessing(preprocessing_);
  result.set_training(describe_training(part));
  result.add(describe_support(part, result.datasets()));
  return result.take_datasets();
}

TrainingSummary PreparedFit::describe_training(Range part) const {
  TrainingSummary training;
  for (const OutcomeCounts& counts : std::span(counts_).subspan(part.begin, part.size())) {
    training.at_risk.push_back(counts.at_risk);
    training.events.push_back(counts.events);
    training.person_years.push_back(counts.person_days / days_per_year);
  }
  training.min_cases = fit_->spec->data().min_cases;
  training.participants = episodes_ ? episodes_->people() : training_.people;
  training.validation_participants = validation_.people;
  training.ranks = group_.size();
  return training;
}

FollowUp PreparedFit::events_counted_by(const Archive& fitted) const {
  FollowUp events =
      episodes_ ? episodes_->of_training().follow_up.first_events(training_.follow_up) : training_.follow_up;
  const double horizon = fitted.has("horizon") ? fitted.scalar<double>("horizon") : infinity;
  std::vector<double> weights(training_rows().size(), 1);
  if (const std::string name = fit_->spec->model().weights_column(); !name.empty()) {
    const Index column = own_rows_.value().outline().column_named(name, label() + ": weights");
    group_.agree([&] { own_rows_.value().read_columns(training_rows(), {&column, 1}, weights.data()); });
  }
  for (Index i = 0; i < events.people(); ++i) {
    for (Index r = events.first_record[i]; r < events.first_record[i + 1]; ++r) {
      Record& record = events.records[r];
      if (weights[i] == 0 || record.time / days_per_year > horizon) record.status = Status::censored;
    }
  }
  return events;
}

Archive PreparedFit::describe_support(Range part, const Archive& fitted) {
  // Only these fits have rows in the tables.
  if (fit_->replicate != 0 || fit_->cross_fold != Fit::whole || fit_->share < 1) return {};
  const bool has_ratios = fit_->spec->model().traits().hazard_ratios && fit_->fold == Split::no_fold;
  if (part.begin != 0 && !has_ratios) return {};
  if (!support_) {
    const EpisodeFollowUp* const episodes = episodes_ ? &episodes_->of_training().follow_up : nullptr;
    const FollowUp events = has_ratios ? events_counted_by(fitted) : FollowUp();
    support_ =
        count_term_support(group_, preprocessing_.under("terms"), encoder_.value().features(),
                           training_rows(), has_ratios ? &events : nullptr,
                           episodes_ ? episodes->repeated(places_in({0, episodes->people()})) : Rows());
  }
  Archive stored;
  if (part.begin == 0) stored.put("preprocessing/terms/fewest_people", support_->people);
  if (has_ratios) {
    stored.put_matrix("training/fewest_events",
                      Matrix<std::uint8_t>(support_->events.middleCols(part.begin, part.size())));
  }
  return stored;
}

TrialVerdict PreparedFit::run_trial(Range part, Checkpoint& checkpoint) {
  TrialVerdict verdict;
  try {
    verdict.c_index = judge(fit_outcomes(part, checkpoint), part);
  } catch (const Diverged& failure) {
    verdict.c_index.assign(part.size(), not_a_number);
    verdict.failures.emplace_back(failure.what());
  }
  for (const OutcomeCounts& counts : count_outcomes(group_, part_of(validation_.follow_up, part)))
    verdict.validation_events.push_back(counts.events);
  verdict.participants = episodes_ ? episodes_->people() : training_.people;
  return verdict;
}

std::vector<double> PreparedFit::judge(FitResult result, Range part) const {
  const Model& model = fit_->spec->model();
  if (const auto* of_features = dynamic_cast<const FeatureModel*>(&model))
    return {of_features->validation_criterion(result.datasets())};
  Matrix<double> scores;
  group_.agree([&] {
    result.set_preprocessing(preprocessing_);
    std::vector<FitResult> fitted;
    fitted.push_back(std::move(result));
    scores = Predictor(model, std::move(fitted), part.size(), stacked_sources(*workspace_, fit_->fold))
                 .score(validation_.rows);
  });
  const Timeline timeline(group_, part_of(validation_.follow_up, part),
                          model.traits().scale_given(workspace_->study.time.scale),
                          stratum_numbers(group_, workspace_->cohort, validation_.rows, model.strata()));
  return harrell_c(group_, timeline, scores.data());
}

}  // namespace pansurv
