#include "analyses/discovery/discovery_step.hpp"

#include "analyses/discovery/discovery_tables.hpp"
#include "analyses/discovery/stability.hpp"
#include "core/text.hpp"
#include "core/timing.hpp"
#include "fitting/fit_runner.hpp"
#include "fitting/fitted_model.hpp"
#include "models/penalised/lasso_cox.hpp"
#include "parallel/progress.hpp"
#include "storage/result_file.hpp"
#include "survival/ordering.hpp"

namespace pansurv {
namespace {

struct DiscoveryOptions {
  std::vector<std::string> learning_curve;
  std::vector<double> shares{0.1, 0.2, 0.4, 0.6, 0.8, 1};
  std::vector<std::string> stability;
  int resamples = 10;
  std::vector<int> sizes{10, 20, 50, 100, 200};
  bool lasso = true;

  void declare(Keys& keys) {
    keys.add("learning_curve", learning_curve,
             "Models to refit on growing shares of their training participants, and judge on the validation "
             "participants.");
    keys.add("shares", shares, "The shares of the training participants in a learning curve.")
        .above(0)
        .at_most(1);
    keys.add("stability", stability,
             "Models that select features, to refit on random halves of their training participants.");
    keys.add("resamples", resamples, "The number of random halves for `stability`.")
        .at_least(2)
        .at_most(10000);
    keys.add("sizes", sizes, "The lengths of the lists of top features that are compared between halves.")
        .at_least(1);
    keys.add("lasso", lasso, "Ranks the same features by a lasso on the same halves, for comparison.");
  }
};

/// What the section asks of each of the study's models.
struct DiscoveryPlan {
  explicit DiscoveryPlan(const Study& study) {
    const Section section = study.file.single("discovery");
    options = read_options<DiscoveryOptions>(section);
    sort_distinct(options.shares);
    sort_distinct(options.sizes);
    std::vector<std::string> names;
    for (const ModelSpec& spec : study.models) names.push_back(spec.name());
    const auto chosen = [&](const std::string& key, const std::vector<std::string>& patterns, auto suits,
                            const char* lack) {
      std::vector<bool> marks(names.size());
      if (patterns.empty()) return marks;
      for (const Index m : names_matching(patterns, names, section.where(key), "model")) {
        marks[m] = suits(study.models[m]);
        if (!marks[m] && std::ranges::count(patterns, names[m]) > 0)
          bad_input("{}: model {} {}", section.where(key), names[m], lack);
      }
      return marks;
    };
    curves = chosen(
        "learning_curve", options.learning_curve,
        [](const ModelSpec& spec) { return spec.predicts_outcomes(); },
        "scores no outcomes; name one that takes its outputs");
    stabilities = chosen(
        "stability", options.stability,
        [](const ModelSpec& spec) {
          return spec.model().traits().selects || spec.model().traits().hazard_ratios;
        },
        "selects no features; give it `select`, or name a lasso_cox");
    if (study.file.has("discovery") && options.learning_curve.empty() && options.stability.empty())
      bad_input("{}: name a model under `learning_curve` or `stability` in [discovery]", section.place);
    if (options.shares.empty() || options.sizes.empty())
      bad_input("{}: give at least one value", section.where(options.shares.empty() ? "shares" : "sizes"));
  }

  DiscoveryOptions options;
  std::vector<bool> curves;
  std::vector<bool> stabilities;
};

/// Runs the fits, and hands the root each one's result. Collective.
void refit_on_shares(const Workspace& workspace, const std::vector<Fit>& fits, const std::string& label,
                     const std::function<void(const Archive&)>& collect) {
  FitRunner runner(workspace, *fits.front().spec);
  runner.run(fits, label);
  workspace.world.on_root([&] {
    for (const Fit& fit : fits) collect(runner.load(fit).datasets());
  });
}

Archive learning_curve_of(const Workspace& workspace, const ModelSpec& spec,
                          const std::vector<double>& shares, const std::string& label) {
  std::vector<Fit> fits;
  for (const double share : shares) fits.push_back({.spec = &spec, .is_trial = true, .share = share});
  std::vector<double> c_index;
  std::vector<Index> participants;
  Archive curve;
  refit_on_shares(workspace, fits, label + ", learning curve", [&](const Archive& result) {
    const TrialVerdict verdict(result);
    std::ranges::copy(verdict.c_index, std::back_inserter(c_index));
    participants.push_back(verdict.participants);
    curve.put("events", verdict.validation_events);
  });
  curve.put("share", shares);
  curve.put("participants", participants);
  curve.put("c_index", c_index, {std::ssize(shares), std::ssize(c_index) / std::ssize(shares)});
  return curve;
}

/// A lasso on the model's features and people.
ModelSpec lasso_beside(const Workspace& workspace, const ModelSpec& spec, int longest_list) {
  // Past its best point the path fits the rarest features to single events, at hundreds of passes a point.
  constexpr int patience = 3;
  auto lasso = std::make_unique<LassoCoxModel>();
  // To save memory, it is offered only the terms with the largest first gradients. The others would not enter
  // early enough to reach a list.
  const int offered = std::max(200, 3 * longest_list);
  if (std::ssize(workspace.plan.of(spec).inputs.features()) > 2 * Index{offered})
    lasso->screen(offered, patience);
  return spec.with_estimator("lasso_cox", std::move(lasso)).renamed(spec.name() + "-lasso");
}

void update_discovery_of(const Workspace& workspace, const DiscoveryPlan& plan, std::size_t place) {
  const Communicator& world = workspace.world;
  const DiscoveryOptions& options = plan.options;
  const ModelSpec& written = workspace.study.models[place];
  const std::string label = "discovery " + written.name();
  const double start = seconds_elapsed();
  Fingerprint fingerprint = Fingerprint().add(int{plan.curves[place]}).add(int{plan.stabilities[place]});
  if (plan.curves[place]) fingerprint.add(options.shares);
  if (plan.stabilities[place]) fingerprint.add(options.resamples).add(options.sizes).add(options.lasso);
  // With the keys that a search chose, under a name whose work files are apart from the model's.
  std::optional<ModelSpec> chosen;
  Archive stored;
  world.agree([&] {
    const FittedModel model(workspace.model_path(written.name()));
    fingerprint.add(model.fingerprint());
    chosen = model.spec().renamed("discovery-" + written.name().substr(0, 80));
    stored.put("outcomes", model.outcomes());
  });
  if (is_current(world, discovery_path(workspace, written.name()), fingerprint))
    return say(world, "{}: up to date", label);

  const ModelSpec& spec = chosen.value();
  if (plan.curves[place])
    stored.insert("learning_curve", learning_curve_of(workspace, spec, options.shares, label));
  if (plan.stabilities[place]) {
    const auto halves_of = [&](const ModelSpec& model) {
      std::vector<Fit> fits;
      for (int draw = 1; draw <= options.resamples; ++draw)
        fits.push_back({.spec = &model, .share = 0.5, .draw = draw});
      return fits;
    };
    Stability stability(stored.dataset("outcomes").shape.at(0), options.sizes);
    refit_on_shares(workspace, halves_of(spec), label + ", stability",
                    [&](const Archive& fit) { stability.add_fit(fit); });
    if (options.lasso) {
      const ModelSpec lasso = lasso_beside(workspace, spec, options.sizes.back());
      refit_on_shares(workspace, halves_of(lasso), label + ", lasso",
                      [&](const Archive& fit) { stability.add_path(fit); });
    }
    world.on_root([&] { stored.insert("stability", stability.archive()); });
  }
  ResultFile file(world, discovery_path(workspace, written.name()), Audience::study_team);
  file.write(stored);
  file.publish(workspace.provenance, fingerprint);
  for (const char* suffix : {"", "-lasso"}) workspace.keep_only(spec.name() + suffix, {});
  say(world, "{}: done in {}", label, describe_seconds(seconds_elapsed() - start));
}

void update_discovery(const Workspace& workspace) {
  const DiscoveryPlan plan(workspace.study);
  std::vector<std::string> names;
  for (std::size_t place = 0; place < workspace.study.models.size(); ++place) {
    if (!plan.curves[place] && !plan.stabilities[place]) continue;
    update_discovery_of(workspace, plan, place);
    names.push_back(workspace.study.models[place].name());
  }
  workspace.world.on_root([&] { write_discovery_tables(workspace, names); });
}

}  // namespace

Analysis discovery_analysis() {
  return {.section = section_kind<DiscoveryOptions>(
              "discovery",
              "[Learning curves, and the stability of "
              "selections](methods/discovery.md#learning-curves-and-stability)."),
          .explains = true,
          .check = [](const Study& study, const CohortOutline&) { DiscoveryPlan{study}; },
          .run = update_discovery};
}

}  // namespace pansurv
