#pragma once

#include <any>
#include <memory>

#include "cohort/outcome_subset.hpp"
#include "cohort/time_options.hpp"
#include "core/memory.hpp"
#include "features/encoder.hpp"
#include "features/formula.hpp"
#include "models/fit_cohort.hpp"
#include "models/fit_notes.hpp"
#include "storage/checkpoint.hpp"

namespace pansurv {

/// This rank's share of the training or the validation people: consecutive ones, in rank order.
struct Sample {
  Index people = 0;  ///< over all ranks
  Rows rows;
  FollowUp follow_up;
  std::vector<int> weights;  ///< a bootstrap refit's frequencies; otherwise empty
  /// For inner cross-validation: a random number on (0, 1) for each row, which a cluster shares.
  std::vector<double> inner_draws;
  /// A number for each row that its cluster shares, if the split has clusters; otherwise empty.
  std::vector<double> clusters{};
};

/// Holds what an estimator prepares once for all the jobs of one fit, such as its design matrix.
class FitCache {
 public:
  /// The T that an earlier job left here, or else a new one from these arguments.
  template <class T, class... Arguments>
  T& get(Arguments&&... arguments) {
    if (auto* found = std::any_cast<std::shared_ptr<T>>(&kept_)) return **found;
    clear();
    return *kept_.emplace<std::shared_ptr<T>>(std::make_shared<T>(std::forward<Arguments>(arguments)...));
  }
  void clear() { kept_.reset(); }

 private:
  std::any kept_;
};

/// Everything that a model gets for one fit. Neither `cohort` nor `encoder` will read a test participant.
struct FitJob {
  const Communicator& comm;
  std::string label;
  std::uint64_t seed;
  TimeOptions time;
  const FitCohort& cohort;  ///< for annotations, such as strata
  const Encoder& encoder;
  const Sample& training;
  const Sample& validation;
  /// The outcomes of the samples to fit now: all, unless the model fits each alone.
  Range outcomes;
  /// The share of its epochs or rounds that a search allows a model that stops early.
  double budget;
  Checkpoint& checkpoint;
  /// Whatever a model leaves here, it finds again in its group's next job if only `outcomes` differs.
  FitCache& prepared;
  /// Where each of the samples' outcomes is in the cohort.
  std::span<const Index> cohort_outcomes{};
  /// Whether the fit's ratios will be reported as estimates about the population, with tests and intervals.
  bool tests_terms = false;
  /// Whether the fit neither shrinks nor chooses its terms, so that intervals can rest on its covariance.
  bool has_valid_errors = false;
  /// With multiple imputation, how many imputations to pool; the job then has one outcome. Otherwise 0.
  int imputations = 0;

  /// A sample's standardised terms, after `spare` columns that are left unset. Collective.
  template <class T>
  Matrix<T> terms_of(const Sample& sample, Index spare = 0) const {
    Matrix<T> terms;
    comm.agree([&] {
      allocate_large(terms, std::ssize(sample.rows), spare + encoder.terms());
      encoder.encode(sample.rows, [&](Range block, const Matrix<double>& encoded) {
        for (Index i = 0; i < block.size(); ++i) {
          std::copy_n(encoded.row(i).data(), encoded.cols(), terms.row(block.begin + i).data() + spare);
        }
      });
    });
    return terms;
  }
};

/// What a model gets to choose its own terms.
struct TermsJob {
  const Communicator& comm;
  std::string label;
  const ColumnSource& features;  ///< after their groups' preprocessing
  const Rows& rows;              ///< this rank's training people
};

/// How a regression turns its features into terms, and how it groups and weighs people. Each type declares
/// the keys of those parts that it has, and the others stay empty.
struct TermSelection {
  FormulaOptions formula;
  std::vector<std::string> strata;  ///< columns whose combinations each have a baseline hazard of their own
  std::string weights;              ///< a column of sampling weights
};

struct ScoreForm;

/// A fitted model, ready to use.
class Scorer {
 public:
  /// Scorers always get this many rows, so that a person's score is the same to the bit in any company.
  static constexpr Index block_rows = 256;

  virtual ~Scorer() = default;
  /// From [block_rows, terms] to [block_rows, outcomes]. A higher score is a higher risk.
  virtual void score(const Matrix<double>& terms, Matrix<double>& scores) = 0;
  /// The same from an Encoder's split terms. By default it writes them out in full, and so costs every cell.
  virtual void score_split(const SplitTerms& terms, Matrix<double>& scores) {
    score(whole_.of(terms), scores);
  }
  virtual ScoreForm form() const = 0;

 private:
  WholeTerms whole_;
};

/// What the workflow must know of a kind of model.
struct ModelTraits {
  /// It needs validation people, and gets an inner split if the study has none. It also honours `budget`.
  bool stops_early = false;
  /// It depends on the seed, so that replicates differ.
  bool random = false;
  /// It honours Sample::weights and gives coefficients, so that it can have bootstrap refits.
  bool refits = false;
  /// Its coefficients are log ratios: of hazards, or of whatever the dataset "ratio" names.
  bool hazard_ratios = false;
  /// Those coefficients maximise a plain likelihood, so that they can have intervals and p-values.
  bool unpenalised = false;
  /// It marks the terms that it selects in the dataset "selected", [terms, outcomes]. Coefficients need no
  /// marks.
  bool selects = false;
  /// It is fitted on what choose_terms() leaves, one outcome to a job.
  bool chooses_terms = false;
  /// Its scores are log hazard ratios. Any other's are calibrated by a Cox fit before they give absolute
  /// risks.
  bool log_hazard_scores = false;
  /// Its own fit has scaled its scores among people whom it did not learn from.
  bool calibrates_itself = false;
  /// Its scores have no more digits than a float.
  bool float_scores = false;
  /// If it fits each outcome alone, how many make one job. Their results are joined along the last axis.
  Index outcomes_per_job = 0;
  /// The memory that a fit needs for each training person and term.
  double bytes_per_term = 4;
  /// Of the terms that its Encoder lays out as sparse, it holds only the unusual cells.
  bool holds_sparse_terms = false;
  /// Each rank holds all the people, so that a larger group saves no memory.
  bool whole_on_each_rank = false;
  /// It models time since baseline, whatever the study's scale.
  bool time_since_baseline = false;
  /// PETSc's options can change its result.
  bool solved_by_petsc = false;
  /// Its scores are log ratios of Fine and Gray's hazard.
  bool subdistribution = false;
  /// Each outcome's own validation events choose its penalty or its last round.
  bool tunes_each_outcome = false;
  /// False for a score that was made elsewhere, and so cannot have overfitted here.
  bool learns = true;
  /// Above 0, its scores are log(-log(1 - r)) of a risk r by this many years, which is to be judged as it is.
  double published_horizon = 0;

  TimeScale scale_given(TimeScale of_study) const {
    return time_since_baseline ? TimeScale::followup : of_study;
  }
};

/// An estimator with the values of its keys. It scores outcomes, unless it is a FeatureModel. A new one needs
/// a pair of files and a row in registry.cpp, and must be copyable.
class Model {
 public:
  virtual ~Model() = default;

  virtual void declare(Keys& keys) = 0;
  virtual ModelTraits traits() const = 0;
  /// The participants' columns that fit() reads as categories.
  virtual std::vector<std::string> annotations() const { return strata(); }
  /// The one of those that it reads as numbers instead, if any.
  std::string weights_column() const { return terms_.weights; }
  std::vector<std::string> strata() const { return terms_.strata; }
  const TermSelection& terms() const { return terms_; }
  /// Adopts those parts of another model's terms that this type has keys for.
  void take_terms(const TermSelection& terms);
  /// The only features that it takes, if its own keys name them.
  virtual std::vector<std::string> named_features() const { return {}; }
  /// The files that fit() reads; their bytes are part of its fingerprint.
  virtual std::vector<std::filesystem::path> input_files() const { return {}; }

  /// May give the Encoder's state other terms than the usual ones. Collective.
  virtual void adapt_terms(const TermsJob& /*job*/, Archive& /*preprocessing*/) const {}
  /// Refuses whatever fit() would refuse before its real work, such as a key that names no term. `pansurv
  /// check` calls it in place of fit(). Collective.
  virtual void check(const FitJob& /*job*/) const {}
  /// The terms to fit the job's outcome on, ascending, with any datasets that say why. Collective.
  virtual std::vector<Index> choose_terms(const FitJob& /*job*/, Archive& /*reasons*/) const { return {}; }
  /// Returns the datasets of the model file; what scorer() needs goes under "state". Collective. Only the
  /// root's result is kept, but "state" must be on every rank.
  virtual Archive fit(const FitJob& job) const = 0;
  /// Depends on the state alone, not on the keys.
  virtual std::unique_ptr<Scorer> scorer(const Archive& state) const = 0;

 protected:
  TermSelection terms_;
};

/// A model that makes features for other models, and learns from no outcome. Its scores are stored, but give
/// no risks and are not evaluated.
class FeatureModel : public Model {
 public:
  /// The names of its scores.
  virtual std::vector<std::string> output_names(const std::vector<Column>& features) const = 0;
  /// Whether they are coordinates whose axes differ between fits, so that they must never be averaged.
  virtual bool is_latent() const = 0;
  /// What a search judges a result of fit() by, in place of C. Higher is better.
  virtual double validation_criterion(const Archive& fit) const = 0;
};

}  // namespace pansurv
