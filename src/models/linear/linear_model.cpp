#include "models/linear/linear_model.hpp"

#include "core/product.hpp"
#include "features/contrasts.hpp"
#include "models/linear/episode_terms.hpp"
#include "models/score_form.hpp"

namespace pansurv {
namespace {

class LinearScorer : public Scorer {
 public:
  explicit LinearScorer(const Archive& state) : weights_(state.matrix<Matrix<double>>("weights")) {
    if (state.has("offsets")) offsets_ = state.get<double>("offsets");
  }

  void score(const Matrix<double>& terms, Matrix<double>& scores) override {
    scores.resize(terms.rows(), weights_.cols());
    multiply(factor(terms), factor(weights_), scores.data());
    add_offsets(scores);
  }

  void score_split(const SplitTerms& terms, Matrix<double>& scores) override {
    const TermLayout& layout = *terms.layout;
    if (layout.sparse.empty()) return score(terms.dense, scores);
    if (usual_scores_.size() == 0) {
      dense_weights_.resize(terms.dense.cols(), weights_.cols());
      for (Index d = 0; d < terms.dense.cols(); ++d) dense_weights_.row(d) = weights_.row(layout.dense[d]);
      usual_scores_.setZero(weights_.cols());
      for (std::size_t s = 0; s < layout.sparse.size(); ++s)
        usual_scores_ += layout.usual[s] * weights_.row(layout.sparse[s]);
    }
    scores.setZero(terms.people(), weights_.cols());
    if (!layout.dense.empty()) multiply(factor(terms.dense), factor(dense_weights_), scores.data());
    for (Index i = 0; i < terms.people(); ++i) {
      scores.row(i) += usual_scores_;
      for (const auto& [s, value] : terms.sparse.row(i)) {
        scores.row(i) += (value - layout.usual[s]) * weights_.row(layout.sparse[s]);
      }
    }
    add_offsets(scores);
  }
  ScoreForm form() const override { return {LinearForm{weights_.cast<float>()}}; }

 private:
  void add_offsets(Matrix<double>& scores) const {
    if (!offsets_.empty()) scores.array().rowwise() += as_array(offsets_.data(), scores.cols()).transpose();
  }

  Matrix<double> weights_;
  std::vector<double> offsets_;
  /// For split terms: the weights of the dense ones, and what the usual values of the others add.
  Matrix<double> dense_weights_;
  Eigen::RowVectorXd usual_scores_;
};

}  // namespace

std::unique_ptr<Scorer> LinearModel::scorer(const Archive& state) const {
  return std::make_unique<LinearScorer>(state);
}

std::vector<std::string> LinearModel::annotations() const {
  std::vector<std::string> columns = strata();
  columns.insert(columns.end(), {terms_.weights, cluster_});
  std::erase(columns, "");
  return columns;
}

void LinearModel::adapt_terms(const TermsJob& job, Archive& preprocessing) const {
  if (terms_.formula.plain()) return;
  preprocessing.insert("", FormulaColumns::fit(job.comm, terms_.formula, job.features, job.rows, job.label));
  preprocessing.insert(
      "contrasts",
      Contrasts(job.comm, terms_.formula, preprocessing, job.features, job.rows, job.label).archive());
}

void LinearModel::declare_terms(Keys& keys) {
  terms_.formula.declare(keys);
  keys.add("weights", terms_.weights,
           "A column of sampling weights. Only their ratios matter; standard errors become robust.");
}

void TimeVaryingOptions::declare(Keys& keys) {
  keys.add("time_varying", groups,
           "Groups with dated records whose features [change during follow-up](methods/time-varying.md). "
           "`none` also turns off start-stop rows and recurrent events.");
  keys.add("lag", lag, "With `time_varying`: a record counts only once it is this many years old.")
      .at_least(0)
      .at_most(150);
}

void LinearModel::declare_time_varying(Keys& keys) {
  if (!time_varying_) time_varying_.emplace();
  time_varying_->declare(keys);
  keys.add("offset", time_varying_->offset,
           "A feature, or a term such as `log(dose)`, whose coefficient is fixed at 1.");
}

void LinearModel::check(const FitJob& job) const {
  sampling_weights(job, rows_at_risk(job, job.training));
  offset_term(job);
}

void LinearModel::declare_errors(Keys& keys) {
  keys.add("robust", robust_, "Gives sandwich standard errors.");
  declare_cluster(keys);
}

void LinearModel::declare_cluster(Keys& keys) {
  keys.add("cluster", cluster_,
           "A column, such as the family, within whose values people may be alike. Standard errors become "
           "robust.");
}

std::vector<double> LinearModel::sampling_weights(const FitJob& job, const Rows& rows) const {
  if (terms_.weights.empty()) return {};
  const Column& column =
      job.cohort.columns()[job.cohort.outline().column_named(terms_.weights, job.label + ": weights")];
  return scaled_weights(job.comm, column, annotation_of(job, rows, terms_.weights, "weights"),
                        job.label + ": weights");
}

std::vector<double> scaled_weights(const Communicator& comm, const Column& column,
                                   std::vector<double> weights, const std::string& where) {
  if (column.categorical)
    bad_input("{}: column '{}' holds text or categories; give numbers", where, column.name);
  const Index bad =
      comm.sum_of(std::ranges::count_if(weights, [](double w) { return !(w >= 0 && w < infinity); }));
  if (bad > 0) {
    bad_input(
        "{0}: column '{1}' is missing or negative for {2} participants; leave them out with `where = {1}>=0`",
        where, column.name, bad);
  }
  auto values = as_array(weights.data(), std::ssize(weights));
  const Index people = comm.sum_of(values.size());
  const double total = comm.sum_of(values.sum());
  if (people > 0 && total == 0)
    bad_input("{}: column '{}' is zero for all; give some weight", where, column.name);
  values *= static_cast<double>(people) / total;
  return weights;
}

std::vector<double> annotation_of(const FitJob& job, const Rows& rows, const std::string& name,
                                  const std::string& key) {
  const Index column = job.cohort.outline().column_named(name, job.label + ": " + key);
  std::vector<double> values(rows.size());
  job.comm.agree([&] { job.cohort.read_columns(rows, {&column, 1}, values.data()); });
  return values;
}

Matrix<double> per_original_unit(const Matrix<double>& standardised, const Encoder& encoder) {
  Matrix<double> original = standardised.transpose();
  for (Index term = 0; term < original.rows(); ++term) {
    const double deviation = encoder.deviations()[term];
    original.row(term) /= deviation > 0 ? deviation : not_a_number;
  }
  return original;
}

void store_coefficients(Archive& fit, const Matrix<double>& standardised, const Encoder& encoder) {
  fit.put_matrix("coefficients", per_original_unit(standardised, encoder));
  Matrix<double> weights = standardised.transpose();
  for (auto outcome : weights.colwise()) {
    if (!outcome.array().isNaN().all()) outcome = outcome.array().isNaN().select(0.0, outcome);
  }
  fit.put_matrix("state/weights", weights);
}

void note_constant_terms(const Encoder& encoder, FitNotes& notes) {
  for (Index term = 0; term < encoder.terms(); ++term) {
    if (encoder.deviations()[term] == 0) notes.add(FitNotes::all, term, NoteKind::constant);
  }
}

}  // namespace pansurv
