#include "analyses/risk/optimism.hpp"

#include <algorithm>
#include <cmath>

#include "analyses/evaluation/study_design.hpp"
#include "analyses/risk/risk_fit.hpp"
#include "analyses/risk/score_slopes.hpp"
#include "fitting/fit_runner.hpp"
#include "fitting/job_store.hpp"
#include "fitting/model_support.hpp"
#include "fitting/prepared_fit.hpp"
#include "fitting/selection.hpp"
#include "fitting/stacking/stacked_columns.hpp"
#include "metrics/concordance.hpp"
#include "parallel/progress.hpp"
#include "plan/study_gate.hpp"

namespace pansurv {
namespace {

/// A model's training people, among whom its fit and each of its refits are judged. Every member is
/// collective.
class TrainingPeople {
 public:
  /// `rows` must outlive this.
  TrainingPeople(const Communicator& comm, const Workspace& workspace, const ModelSpec& spec,
                 const Rows& rows)
      : problem_{comm,
                 workspace.cohort,
                 workspace.study.time,
                 spec.model().strata(),
                 workspace.plan.of(spec).outcomes,
                 std::ssize(workspace.plan.of(spec).outcomes),
                 -1,
                 nullptr,
                 sampling_weights_column(workspace.study)},
        sample_(on_scale_of(spec, problem_), rows, problem_.followed),
        weights_(problem_.weights.empty() ? std::vector<double>() : sample_.weights),
        risk_sets_(comm, sample_.timeline, problem_.time.ties, {}, weights_) {}

  /// Each outcome's C, and then each one's calibration slope.
  std::vector<double> performance_of(Predictor& predictor) const {
    const Matrix<double> scores = scores_of(predictor);
    return with_slopes(harrell_c(problem_.comm, sample_.timeline, scores.data(), {weights_}).front(),
                       risk_sets_, scores);
  }

  /// By how much those are higher among the ascending rows of a `resample` than among everyone.
  std::vector<double> optimism_of(Predictor& refit, const Rows& resample) const {
    std::vector<int> copies;
    for (const Index row : sample_.rows)
      copies.push_back(static_cast<int>(std::ranges::upper_bound(resample, row) -
                                        std::ranges::lower_bound(resample, row)));
    const Matrix<double> scores = scores_of(refit);
    const std::vector<std::vector<double>> c_index =
        harrell_c(problem_.comm, sample_.timeline, scores.data(), {case_weights(copies, weights_), weights_});
    const RiskSets of_resample(problem_.comm, sample_.timeline, problem_.time.ties, copies, weights_);
    std::vector<double> gaps = with_slopes(c_index[0], of_resample, scores);
    std::ranges::transform(gaps, with_slopes(c_index[1], risk_sets_, scores), gaps.begin(), std::minus());
    return gaps;
  }

 private:
  static const RiskProblem& on_scale_of(const ModelSpec& spec, RiskProblem& problem) {
    problem.time.scale = spec.model().traits().scale_given(problem.time.scale);
    return problem;
  }
  static std::vector<double> with_slopes(std::vector<double> c_index, const RiskSets& risk_sets,
                                         const Matrix<double>& scores) {
    std::ranges::copy(score_slopes(risk_sets, scores), std::back_inserter(c_index));
    return c_index;
  }
  Matrix<double> scores_of(Predictor& predictor) const {
    Matrix<double> scores;
    problem_.comm.agree([&] { scores = predictor.score(sample_.rows); });
    return scores;
  }

  RiskProblem problem_;
  RiskSample sample_;
  std::vector<double> weights_;  ///< empty without sampling weights
  RiskSets risk_sets_;
};

/// Fits one resample, and measures its optimism. Collective.
Archive optimism_of_refit(const Communicator& group, const Workspace& workspace, const Fit& fit,
                          const TrainingPeople& people,
                          const std::function<Checkpoint(Index part)>& checkpoint_of) {
  const ModelPlan& plan = workspace.plan.of(*fit.spec);
  PreparedFit prepared(group, workspace, fit, plan.outcomes);
  std::vector<Archive> parts;
  for (const Range part : plan.parts) {
    Checkpoint checkpoint = checkpoint_of(part.begin);
    // Only the root's other datasets are whole, and scoring needs none of them.
    parts.push_back(FitResult(prepared.run(part, checkpoint)).take_for_scoring());
  }
  std::optional<Predictor> predictor;
  group.agree([&] {
    predictor.emplace(fit.spec->model(), std::vector{FitResult::of_jobs(std::move(parts))},
                      std::ssize(plan.outcomes), stacked_sources(workspace, Split::no_fold));
  });
  Archive result;
  result.put("optimism", people.optimism_of(*predictor, group.gather_all(prepared.training().rows)));
  return result;
}

/// The steps of the recipe that the refits do not repeat.
std::string optimism_note(const Workspace& workspace, const ModelSpec& spec) {
  if (workspace.study.search_of(spec) != nullptr) return "the search is not repeated";
  return workspace.plan.of(spec).inputs.earlier_models().empty() ? ""
                                                                 : "the models that feed it are not refitted";
}

void add_optimism(const Workspace& workspace, const ModelSpec& model, ResultTable& table) {
  const Communicator& world = workspace.world;
  std::optional<FittedModel> fitted;
  std::optional<ModelSpec> spec;
  std::optional<Predictor> predictor;
  world.agree([&] {
    spec.emplace(fitted.emplace(workspace.model_path(model.name())).spec());
    predictor.emplace(predictor_of(workspace, *fitted, Split::no_fold));
  });
  const ModelPlan& plan = workspace.plan.of(*spec);
  const Fit original{.spec = &*spec};
  const Rows training =
      world.gather_all(PreparedFit(world, workspace, original, plan.outcomes).training().rows);

  const FitRunner runner(workspace, *spec);
  std::vector<Fit> fits;
  std::vector<Fingerprint> jobs;
  for (int draw = 0; draw < workspace.study.evaluate.optimism; ++draw)
    jobs.push_back(runner.fingerprint(
        fits.emplace_back(Fit{.spec = &*spec, .draw = draw, .people = Fit::People::resampled})));
  for (Fingerprint& job : jobs) add_sampling_weights(workspace, job);
  const std::string owner = model.name() + ".optimism";
  const JobStore store(workspace, owner, jobs);
  const JobLayout layout(workspace, plan, 1);
  const int groups =
      workspace.groups_for(std::ssize(jobs), layout.bytes_per_rank * world.size() / layout.groups);
  std::optional<TrainingPeople> of_group;
  store.run(groups, "model " + model.name() + ", optimism", [&](const Communicator& group, Index job) {
    if (!of_group) of_group.emplace(group, workspace, *spec, training);
    return optimism_of_refit(group, workspace, fits[job], *of_group, [&](Index part) {
      return store.checkpoint(group, Fingerprint(jobs[job]).add(part));
    });
  });
  of_group.reset();
  workspace.keep_only(owner, store.paths());

  const std::vector<double> apparent =
      TrainingPeople(world, workspace, *spec, training).performance_of(*predictor);
  world.on_root([&] {
    Eigen::ArrayXd sums = Eigen::ArrayXd::Zero(std::ssize(apparent)), counts = sums;
    for (Index job = 0; job < std::ssize(jobs); ++job) {
      const std::vector<double> gaps = store.load(job).get<double>("optimism");
      const auto values = as_array(gaps.data(), sums.size());
      sums += values.isNaN().select(0.0, values);
      counts += (!values.isNaN()).cast<double>();
    }
    const ModelSupport support(*fitted);
    const Index outcomes = predictor->outcomes();
    for (Index k = 0; k < outcomes; ++k) {
      const Basis basis = support.of_outcome(k);
      const auto add = [&](const char* metric, Index place, double unit) {
        const bool enough = 2 * counts[place] >= static_cast<double>(jobs.size());
        const double optimism = enough ? sums[place] / counts[place] : not_a_number;
        table.add_row(basis, {model.name(), support.outcomes()[k], metric, basis.people, basis.events,
                              apparent[place] / unit, optimism / unit, (apparent[place] - optimism) / unit,
                              static_cast<Index>(counts[place]),
                              enough ? optimism_note(workspace, model) : "most refits gave no estimate"});
      };
      add("c_index", k, 1);
      add("calibration_slope", outcomes + k, 1);
      add("shrinkage", outcomes + k, apparent[outcomes + k]);
    }
  });
}

}  // namespace

void update_optimism(const Workspace& workspace) {
  using enum ColumnType;
  Gate gate = gate_of(workspace.study);
  ResultTable& table = gate.table("optimism", {{"model", text},
                                               {"outcome", text},
                                               {"metric", text},
                                               {"people", count},
                                               {"events", count},
                                               {"apparent", estimate},
                                               {"optimism", estimate},
                                               {"corrected", estimate},
                                               {"refits", integer},
                                               {"note", note}});
  for (const ModelSpec* spec : workspace.study.outcome_models()) {
    if (workspace.study.evaluate.optimism > 0 && spec->model().traits().learns)
      add_optimism(workspace, *spec, table);
  }
  workspace.world.on_root([&] { gate.publish(); });
}

}  // namespace pansurv
