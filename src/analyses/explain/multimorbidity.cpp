#include "analyses/explain/multimorbidity.hpp"

#include "fitting/fitted_model.hpp"
#include "fitting/predictor.hpp"
#include "fitting/selection.hpp"
#include "parallel/progress.hpp"

namespace pansurv {
namespace {

/// [units, scores]: the weights on what all the scores share. Empty if they share nothing.
Matrix<float> shared_weights(ScoreForm form) {
  if (auto* linear = std::get_if<LinearForm>(&form.kind)) return std::move(linear->weights);
  auto* networks = std::get_if<NetworkForm>(&form.kind);
  if (networks == nullptr || networks->members.size() != 1 || !networks->members[0].network.heads.empty())
    return {};
  const NetworkForm::Member& member = networks->members[0];
  Matrix<float> weights = member.network.trunk.back().weights;
  for (Index k = 0; k < weights.cols(); ++k) {
    if (member.scores[k] < 0) weights.col(k).setConstant(std::numeric_limits<float>::quiet_NaN());
    // A network for one category, when no other has events.
    if (member.scores[k] >= 0 && member.scores[k] != k) return {};
  }
  return weights;
}

/// A blend's network, if it has one, is its first member.
ScoreForm first_member_of(ScoreForm form) {
  if (const auto* blend = std::get_if<BlendForm>(&form.kind))
    return first_member_of(blend->members[0]->form());
  if (const auto* view = std::get_if<ViewForm>(&form.kind)) return first_member_of(view->member->form());
  return form;
}

/// [outcomes, length], with the replicates' vectors end to end.
Matrix<float> disease_vectors(const ExplainedModel& model, const Archive& measured, Archive& result) {
  const FittedModel file(model.workspace.model_path(model.spec.name()));
  Matrix<float> vectors(std::ssize(model.outputs), 0);
  for (FitResult& replicate : file.replicates()) {
    const std::unique_ptr<Scorer> scorer = model.spec.model().scorer(replicate.take_state());
    ScoreForm form = first_member_of(scorer->form());
    const bool linear = std::holds_alternative<LinearForm>(form.kind);
    const Matrix<float> weights = shared_weights(std::move(form));
    // Weights on each outcome's own earlier score would make all outcomes unlike.
    if (weights.cols() != file.shape("outcomes").at(0) || (linear && !file.inputs().empty())) break;
    vectors.conservativeResize(Eigen::NoChange, vectors.cols() + weights.rows());
    for (Index k = 0; k < vectors.rows(); ++k)
      vectors.row(k).tail(weights.rows()) = weights.col(model.outputs[k]);
    result.put_scalar("vectors_from", std::string(linear ? "coefficients" : "output layer"));
  }
  if (vectors.cols() > 0) return vectors;
  result.put_scalar("vectors_from", std::string("attributions"));
  const auto direction = measured.matrix<Matrix<float>>("direction");
  // Only a clear fall is negative, so that noise does not choose the sign of a U shape.
  constexpr float clear_fall = -0.5F;
  const auto importance = measured.matrix<Matrix<float>>("importance");
  return (direction.array() < clear_fall).select(-importance, importance).transpose();
}

Matrix<float> cosines_of(Matrix<float> vectors) {
  for (auto vector : vectors.rowwise()) vector /= vector.norm();
  Matrix<float> cosines;
  multiply_into(factor(vectors), factor(vectors).transposed(), cosines);
  return cosines;
}

/// Counts pairs of diagnoses, and each diagnosis within strata of people who could have had the same ones.
class Cooccurrence {
 public:
  explicit Cooccurrence(Index outcomes) : observed_(Matrix<int>::Zero(outcomes, outcomes)) {}

  void add(const FollowUp& follow_up, Index person) {
    constexpr double band_years = 5;
    const auto code = [](double value) { return std::isnan(value) ? -1 : static_cast<int>(value); };
    std::vector<int> key{code(follow_up.male[person]), code(follow_up.age[person] / band_years)};
    for (int c = 0; c < follow_up.classes; ++c)
      key.push_back(std::isnan(follow_up.exit[person * follow_up.classes + c]) ? 0 : 1);
    std::vector<int> diagnoses;
    for (const Record& record : follow_up.records_of(person)) {
      if (record.status == Status::unknown) key.push_back(record.outcome);
      if (record.status == Status::event || record.status == Status::prevalent ||
          record.status == Status::undated)
        diagnoses.push_back(record.outcome);
    }
    Stratum& stratum = strata_[key];
    ++stratum.people;
    for (const int a : diagnoses) {
      stratum.diagnoses.push_back(a);
      for (const int b : diagnoses) ++observed_(a, b);
    }
  }

  const Matrix<int>& observed() const { return observed_; }

  Matrix<float> expected() const {
    Matrix<double> sums = Matrix<double>::Zero(observed_.rows(), observed_.cols());
    for (const auto& entry : strata_) {
      Vector<double> cases = Vector<double>::Zero(sums.cols());
      for (const int outcome : entry.second.diagnoses) ++cases[outcome];
      for (Index a = 0; a < cases.size(); ++a) {
        if (cases[a] > 0)
          sums.row(a) += cases[a] / static_cast<double>(entry.second.people) * cases.transpose();
      }
    }
    sums.diagonal().setConstant(not_a_number);
    return sums.cast<float>();
  }

 private:
  struct Stratum {
    Index people = 0;
    std::vector<int> diagnoses;
  };

  Matrix<int> observed_;
  std::map<std::vector<int>, Stratum> strata_;
};

}  // namespace

Archive describe_multimorbidity(const ExplainedModel& model, const Archive& measured) {
  constexpr Index most_outcomes = 10000;
  constexpr Index people_per_read = 1 << 15;
  const Workspace& workspace = model.workspace;
  Archive result;
  if (std::ssize(model.outputs) > most_outcomes) {
    say(workspace.world, "  note: no multimorbidity for over {} outcomes; limit explain.outcomes",
        most_outcomes);
    return result;
  }
  const Rows rows =
      rows_covered(workspace.world, workspace, model.spec, places_in({0, workspace.cohort.people()}));
  workspace.world.on_root([&] {
    const Matrix<float> vectors = disease_vectors(model, measured, result);
    result.put_matrix("vectors", vectors);
    result.put_matrix("similarity", cosines_of(vectors));
    const std::vector<Index> outcomes = outcomes_named(workspace.cohort, model.output_names);
    Cooccurrence pairs(std::ssize(outcomes));
    for_blocks(std::ssize(rows), people_per_read, [&](Range block) {
      const FollowUp follow_up =
          workspace.cohort.follow_up(std::span(rows).subspan(block.begin, block.size()), outcomes);
      for (Index i = 0; i < block.size(); ++i) pairs.add(follow_up, i);
    });
    result.put_matrix("observed", pairs.observed());
    result.put_matrix("expected", pairs.expected());
  });
  return result;
}

}  // namespace pansurv
