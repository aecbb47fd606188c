#include "analyses/risk/optimism.hpp"

#include <algorithm>
#include <cmath>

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

/// Each outcome's C, and then each one's calibration slope, among `rows`. Collective.
std::vector<double> performance_among(const RiskProblem& problem, const Rows& rows) {
  const RiskSample sample(problem, rows, problem.followed);
  Matrix<double> scores;
  problem.comm.agree([&] { scores = problem.score(sample.rows); });
  std::vector<double> found = harrell_c(problem.comm, sample.timeline, scores.data());
  const RiskSets risk_sets(problem.comm, sample.timeline, problem.time.ties);
  std::ranges::copy(score_slopes(risk_sets, scores), std::back_inserter(found));
  return found;
}

RiskProblem problem_of(const Communicator& comm, const Workspace& workspace, const ModelSpec& spec,
                       Predictor& predictor) {
  TimeOptions time = workspace.study.time;
  time.scale = spec.model().traits().scale_given(time.scale);
  return {comm,
          workspace.cohort,
          time,
          spec.model().strata(),
          workspace.plan.of(spec).outcomes,
          predictor.outcomes(),
          -1,
          [&predictor](std::span<const Index> rows) { return predictor.score(rows); },
          ""};
}

/// How much better a fit to one resample does there than among all the training people. Collective.
Archive optimism_of_refit(const Communicator& group, const Workspace& workspace, const Fit& fit,
                          const Rows& training, const std::function<Checkpoint(Index part)>& checkpoint_of) {
  const ModelPlan& plan = workspace.plan.of(*fit.spec);
  PreparedFit prepared(group, workspace, fit, plan.outcomes);
  FitResult whole;
  for (const Range part : plan.parts) {
    Checkpoint checkpoint = checkpoint_of(part.begin);
    // Only the root's other datasets are whole, and scoring needs none of them.
    Archive result = FitResult(prepared.run(part, checkpoint)).take_for_scoring();
    if (part.begin == 0) {
      whole = FitResult(std::move(result));
    } else {
      whole.append_outcomes(result);
    }
  }
  std::optional<Predictor> predictor;
  group.agree([&] {
    predictor.emplace(fit.spec->model(), std::vector{std::move(whole)}, std::ssize(plan.outcomes),
                      stacked_sources(workspace, Split::no_fold));
  });
  const RiskProblem problem = problem_of(group, workspace, *fit.spec, *predictor);
  std::vector<double> gaps = performance_among(problem, group.gather_all(prepared.training().rows));
  std::ranges::transform(gaps, performance_among(problem, training), gaps.begin(), std::minus());
  Archive result;
  result.put("optimism", gaps);
  return result;
}

/// What the measures leave out, such as steps that the refits do not repeat.
std::string optimism_note(const Workspace& workspace, const ModelSpec& spec) {
  if (!spec.model().weights_column().empty())
    return "of the sample, not the population: the weights count only in the fits";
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
  const std::string owner = model.name() + ".optimism";
  const JobStore store(workspace, owner, jobs);
  const JobLayout layout(workspace, plan, 1);
  const int groups =
      workspace.groups_for(std::ssize(jobs), layout.bytes_per_rank * world.size() / layout.groups);
  store.run(groups, "model " + model.name() + ", optimism", [&](const Communicator& group, Index job) {
    return optimism_of_refit(group, workspace, fits[job], training, [&](Index part) {
      return store.checkpoint(group, Fingerprint(jobs[job]).add(part));
    });
  });
  workspace.keep_only(owner, store.paths());

  const std::vector<double> apparent =
      performance_among(problem_of(world, workspace, *spec, *predictor), training);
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
