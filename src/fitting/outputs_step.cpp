#include "fitting/outputs_step.hpp"

#include "fitting/fit_runner.hpp"
#include "fitting/selection.hpp"
#include "fitting/stacking/stacked_columns.hpp"
#include "storage/result_file.hpp"

namespace pansurv {
namespace {

constexpr Index rows_per_read = 8 * Scorer::block_rows;

/// The mean and standard deviation of each score.
struct ScoreSpread {
  /// Over all ranks' `rows`. Collective.
  ScoreSpread(const Communicator& comm, Predictor& predictor, std::span<const Index> rows) {
    Eigen::ArrayXXd sums = Eigen::ArrayXXd::Zero(predictor.outcomes(), 2);
    comm.agree([&] {
      for_blocks(std::ssize(rows), rows_per_read, [&](Range block) {
        const Matrix<double> scores = predictor.score(rows.subspan(block.begin, block.size()));
        sums.col(0) += scores.colwise().sum().transpose().array();
        sums.col(1) += scores.colwise().squaredNorm().transpose().array();
      });
    });
    comm.sum(sums.data(), sums.size());
    sums /= static_cast<double>(comm.sum_of(std::ssize(rows)));
    mean = sums.col(0);
    const Eigen::ArrayXd variance = sums.col(1) - mean.square();
    deviation = (variance > 1e-12 * sums.col(1)).select(variance.sqrt(), not_a_number);
  }

  Eigen::ArrayXd mean;
  Eigen::ArrayXd deviation;  ///< NaN for a score that does not vary
};

/// Scores a model's training people, each by the fit that left their inner fold out.
///
/// The fits differ in offset and scale, and those differences reflect the left-out events. So each fold is
/// standardised, and then given the mean and spread that the whole fit has for people whom it has not seen.
class CrossFits {
 public:
  /// `people` are all whom the whole fit learnt from. Collective.
  CrossFits(const Workspace& workspace, const ModelSpec& spec, int fold, Predictor& whole, const Rows& people)
      : workspace_(&workspace), folds_(spec.options().cross_folds) {
    fit_all(spec, fold, whole.outcomes(), static_cast<int>(whole.replicates()));
    const Communicator& world = workspace.world;
    const std::span<const Index> mine = share_of(world, people);
    // How far the scores of unseen people lie from those of seen ones, in units of the latter's spread.
    Eigen::ArrayXd shift = Eigen::ArrayXd::Zero(whole.outcomes());
    Eigen::ArrayXd stretch = shift, fits = shift;
    for (int inner = 0; inner < folds_; ++inner) {
      const ScoreSpread& unseen = spreads_.emplace_back(world, predictors_[inner], rows_in(inner, mine));
      const ScoreSpread seen(world, predictors_[inner], rows_in((inner + 1) % folds_, mine));
      const Eigen::ArrayXd ratio = unseen.deviation / seen.deviation;
      shift += ratio.isNaN().select(0.0, (unseen.mean - seen.mean) / seen.deviation);
      stretch += ratio.isNaN().select(0.0, ratio);
      fits += (!ratio.isNaN()).cast<double>();
    }
    const ScoreSpread seen(world, whole, mine);
    scale_ = seen.deviation * stretch / fits;
    centre_ = scale_.isNaN().select(seen.mean, seen.mean + seen.deviation * shift / fits);
  }

  /// Replaces the rows of `scores` that belong to `trained`, which are some of `rows`.
  void replace(std::span<const Index> rows, std::span<const Index> trained, Matrix<double>& scores) {
    for (int inner = 0; inner < folds_; ++inner) {
      const Rows left_out = rows_in(inner, trained);
      const Matrix<double> found = predictors_[inner].score(left_out);
      for (Index i = 0; i < found.rows(); ++i) {
        const Eigen::ArrayXd away =
            (found.row(i).transpose().array() - spreads_[inner].mean) / spreads_[inner].deviation * scale_;
        // A cross-fit has no score if the outcome's only events are in the fold that it left out. A gap would
        // reveal that to the later model, so those people get the mean.
        scores.row(std::ranges::lower_bound(rows, left_out[i]) - rows.begin()) =
            centre_ + away.isNaN().select(0.0, away);
      }
    }
  }

 private:
  void fit_all(const ModelSpec& spec, int fold, Index outputs, int replicates) {
    std::vector<Fit> fits;
    for (int inner = 0; inner < folds_; ++inner) {
      for (int replicate = 0; replicate < replicates; ++replicate)
        fits.push_back({.spec = &spec, .fold = fold, .replicate = replicate, .cross_fold = inner});
    }
    FitRunner runner(*workspace_, spec);
    runner.run(fits, fmt::format("model {}, cross-fitting", spec.name()));
    workspace_->world.agree([&] {
      for (int inner = 0; inner < folds_; ++inner) {
        std::vector<FitResult> finished;
        for (const Fit& fit : std::span(fits).subspan(Index{inner} * replicates, replicates))
          finished.push_back(runner.load(fit));
        predictors_.emplace_back(spec.model(), std::move(finished), outputs,
                                 stacked_sources(*workspace_, fold));
      }
    });
  }

  Rows rows_in(int inner, std::span<const Index> rows) const {
    Rows found;
    std::ranges::copy_if(rows, std::back_inserter(found),
                         [&](Index row) { return cross_fold_of(*workspace_, row, folds_) == inner; });
    return found;
  }

  const Workspace* workspace_;
  int folds_;
  std::vector<Predictor> predictors_;
  std::vector<ScoreSpread> spreads_;
  Eigen::ArrayXd centre_, scale_;
};

Rows common_rows(std::span<const Index> some, const Rows& others) {
  Rows common;
  std::ranges::copy_if(some, std::back_inserter(common),
                       [&](Index row) { return std::ranges::binary_search(others, row); });
  return common;
}

void write_outputs(const Workspace& workspace, const std::string& name, int fold, Rows trained,
                   ResultFile& file) {
  const Communicator& world = workspace.world;
  std::optional<ModelSpec> stored;
  std::optional<Predictor> whole;
  Archive description;
  world.agree([&] {
    const FittedModel model(workspace.model_path(name));
    stored.emplace(model.spec(fold));
    whole.emplace(predictor_of(workspace, model, fold));
    description.put("outputs", model.outcomes());
  });
  const ModelSpec& spec = stored.value();
  Predictor& predictor = whole.value();
  Rows everyone = places_in({0, workspace.cohort.people()});
  Rows scored = rows_covered(world, workspace, spec, everyone);
  if (spec.data().missing == DataSelection::Missing::drop) {
    Rows complete;
    world.agree([&] { complete = predictor.complete(share_of(world, scored)); });
    scored = world.gather_all(complete);
    trained = common_rows(trained, scored);
  }
  std::optional<CrossFits> cross_fits;
  if (!trained.empty()) cross_fits.emplace(workspace, spec, fold, predictor, trained);

  const bool latent = spec.gives_latent_values();
  const Index sets = latent ? predictor.replicates() : 1;
  description.put_scalar("sets", sets);
  file.write(description);
  std::vector<RowWriter<float>> tiles;
  for (Index set = 0; set < sets; ++set) {
    for_blocks(predictor.outcomes(), outputs_per_tile, [&](Range tile) {
      tiles.push_back(file.reserve<float>(fmt::format("values/{}/{}", set, tile.begin),
                                          {std::ssize(everyone), tile.size()}));
    });
  }
  const std::span<const Index> mine = share_of(world, everyone);
  world.agree([&] {
    for_blocks(std::ssize(mine), rows_per_read, [&](Range block) {
      const Range places{mine[block.begin], mine[block.begin] + block.size()};
      const Rows rows = common_rows(mine.subspan(block.begin, block.size()), scored);
      std::vector<Matrix<double>> scores =
          latent ? predictor.score_each(rows) : std::vector{predictor.score(rows)};
      if (cross_fits) cross_fits->replace(rows, common_rows(rows, trained), scores.front());
      auto writer = tiles.begin();
      for (Matrix<double>& of_set : scores) {
        // An outcome that was not fitted makes a constant, not a gap that would cost complete cases.
        of_set = of_set.array().isNaN().select(0.0, of_set);
        for_blocks(of_set.cols(), outputs_per_tile, [&](Range tile) {
          Matrix<float> values =
              Matrix<float>::Constant(block.size(), tile.size(), std::numeric_limits<float>::quiet_NaN());
          for (Index i = 0; i < of_set.rows(); ++i)
            values.row(rows[i] - places.begin) = of_set.row(i).segment(tile.begin, tile.size()).cast<float>();
          (writer++)->write(places, values.data());
        });
      }
    });
  });
}

/// The people who train `spec` without `fold`, if any of them also train `later`. Collective.
Rows rows_to_cross_fit(const Workspace& workspace, const ModelSpec& spec, const ModelSpec& later, int fold) {
  // Latent axes differ between fits, and no outcome shaped them.
  if (spec.gives_latent_values()) return {};
  Rows trained = rows_learnt_from(workspace.world, workspace, spec, workspace.split.training(fold));
  if (rows_learnt_from(workspace.world, workspace, later, trained).empty()) return {};
  if (!workspace.plan.of(spec).inputs.selectors().empty()) {
    bad_input(
        "{}: these features were selected with the outcomes of people who train [{}], so its scores would "
        "mislead that model; "
        "select inside this one (`select`, or a lasso), or part their people with `train_where`",
        spec.section().where("features"), later.section().title());
  }
  return trained;
}

void check_chain(const Workspace& workspace, const ModelSpec& spec, const ModelSpec& later) {
  for (const ModelSpec* earlier : workspace.plan.of(spec).inputs.scorers()) {
    check_chain(workspace, *earlier, later);
    rows_to_cross_fit(workspace, *earlier, later, Split::no_fold);
  }
}

/// `inputs` feed `spec`. `later` is the model that will learn from it, directly or through others, or null.
void update_outputs(const Workspace& workspace, const ModelSpec& spec,
                    const std::vector<const ModelSpec*>& inputs, const ModelSpec* later) {
  const Communicator& world = workspace.world;
  Fingerprint common = build_fingerprint().add(spec.options().cross_folds);
  world.agree([&] {
    common.add(FittedModel(workspace.model_path(spec.name())).fingerprint());
    if (workspace.split.is_external()) common.add(workspace.cohort.file().attribute("fingerprint"));
  });

  std::vector<std::filesystem::path> paths;
  for (int fold = Split::no_fold; fold < workspace.split.folds(); ++fold) {
    const std::filesystem::path& path = paths.emplace_back(outputs_path(workspace, spec.name(), fold));
    Fingerprint plain = common;
    world.agree([&] {
      for (const ModelSpec* earlier : inputs)
        plain.add(Hdf5File::open(outputs_path(workspace, earlier->name(), fold)).attribute("fingerprint"));
    });
    const Fingerprint crossed = Fingerprint(plain).add("cross-fitted");
    if (is_current(world, path, crossed)) continue;
    Rows trained = later != nullptr ? rows_to_cross_fit(workspace, spec, *later, fold) : Rows();
    const Fingerprint& fingerprint = trained.empty() ? plain : crossed;
    if (is_current(world, path, fingerprint)) continue;
    ResultFile file(world, path, Audience::study_team);
    write_outputs(workspace, spec.name(), fold, std::move(trained), file);
    file.publish(workspace.provenance, fingerprint);
  }
  workspace.keep_only(spec.name() + ".outputs", paths);
}

/// The models that fed a stored one. They must be the very fits that it learnt from.
std::vector<const ModelSpec*> stored_inputs(const Workspace& workspace, const ModelSpec& spec) {
  const FittedModel model(workspace.model_path(spec.name()));
  std::vector<const ModelSpec*> models;
  for (const auto& [name, fingerprint] : model.inputs()) {
    const ModelSpec* earlier = workspace.study.model_named(name);
    if (earlier == nullptr || FittedModel(workspace.model_path(name)).fingerprint() != fingerprint) {
      bad_input(
          "{}: takes the outputs of model {}, which {}; run `pansurv fit` on its study again, or move it out "
          "of the folder",
          model.path().string(), name,
          earlier == nullptr ? "is not in the folder" : "has been refitted since");
    }
    models.push_back(earlier);
  }
  return models;
}

/// Returns the models whose outputs `spec` takes.
std::vector<const ModelSpec*> update_chain(const Workspace& workspace, const ModelSpec& spec,
                                           const ModelSpec* later) {
  std::vector<const ModelSpec*> models;
  workspace.world.agree([&] {
    models = workspace.study.applies_stored_models ? stored_inputs(workspace, spec)
                                                   : workspace.plan.of(spec).inputs.scorers();
  });
  for (const ModelSpec* earlier : models) {
    const std::vector<const ModelSpec*> inputs = update_chain(workspace, *earlier, later);
    update_outputs(workspace, *earlier, inputs, later);
  }
  return models;
}

}  // namespace

void update_inputs(const Workspace& workspace, const ModelSpec& spec, InputsFor purpose) {
  update_chain(workspace, spec, purpose == InputsFor::learning ? &spec : nullptr);
}

void check_inputs(const Workspace& workspace, const ModelSpec& spec) { check_chain(workspace, spec, spec); }

}  // namespace pansurv
