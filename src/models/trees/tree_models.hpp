#pragma once

#include "models/model.hpp"
#include "models/trees/shap_selection.hpp"
#include "survival/labels.hpp"

namespace pansurv {

class OutcomeLoss;
struct BoostingContext;
struct BoostingSettings;
struct OutcomeTrees;
struct TreeSamples;

/// Trees for each outcome alone.
class TreeModel : public Model {
 public:
  void adapt_terms(const TermsJob& job, Archive& preprocessing) const override;
  Archive fit(const FitJob& job) const override;
  std::unique_ptr<Scorer> scorer(const Archive& state) const override;

 protected:
  enum class Objective { cox, logistic, aft };
  enum class Noise { lognormal, weibull };
  enum class ClassWeights { none, balanced };
  struct Options {
    Objective objective = Objective::cox;
    LabelOptions labels;
    ClassWeights class_weights = ClassWeights::none;
    Noise noise = Noise::lognormal;
    double scale = 1;
    int depth = 3;
    int leaves = 0;
    std::optional<double> min_child_weight;
    double subsample = 1;
    std::optional<int> bins;
    bool sparse = true;
    ShapSelectionOptions selection;
  };

  /// The keys that every kind has.
  void declare_growth(Keys& keys);
  ModelTraits traits_of(bool needs_validation) const;
  int bins() const { return options_.bins.value_or(32); }
  /// What those keys say. `usual_child_weight` stands in for `min_child_weight = auto`.
  BoostingSettings common_settings(const FitJob& job, double usual_child_weight) const;

  Options options_;

 private:
  /// The loss of one sample's people, for `logistic` and `aft`. Collective.
  std::unique_ptr<OutcomeLoss> likelihood_of(const Communicator& comm, const FollowUp& follow_up,
                                             LabelRule rule, std::optional<double> start) const;
  virtual BoostingSettings settings_for(const FitJob& job, const TreeSamples& samples) const = 0;
  /// From the losses of the training and the validation people. Collective.
  virtual OutcomeTrees grow(BoostingContext& context, OutcomeLoss& training, OutcomeLoss& validation,
                            Index outcome) const = 0;
  /// Whether the trees add up to a relative risk less one, and not to the score itself.
  virtual bool gives_excess_risk() const = 0;
};

/// By default the outcomes also share trees: see shared_trees.hpp.
class BoostedTreesModel : public TreeModel {
 public:
  void declare(Keys& keys) override;
  ModelTraits traits() const override;
  void check(const FitJob& job) const override;
  Archive fit(const FitJob& job) const override;

 private:
  enum class Shared { automatic, yes, no };

  bool can_share() const { return options_.objective == Objective::cox && !options_.selection.on(); }
  bool shares() const {
    return can_share() && (shared_ == Shared::yes || (shared_ == Shared::automatic && patience_ > 0));
  }
  BoostingSettings settings_for(const FitJob& job, const TreeSamples& samples) const override;
  OutcomeTrees grow(BoostingContext& context, OutcomeLoss& training, OutcomeLoss& validation,
                    Index outcome) const override;
  bool gives_excess_risk() const override { return false; }

  Shared shared_ = Shared::automatic;
  int rounds_ = 1000;
  int patience_ = 30;
  double learning_rate_ = 0.1;
  double feature_share_ = 1;
  double ridge_ = 10;
  double min_gain_ = 0;
  double max_step_ = 2;
};

/// Each leaf holds its people's observed over expected events.
class RandomForestModel : public TreeModel {
 public:
  RandomForestModel();
  void declare(Keys& keys) override;
  /// A forest fits its training people too well for them to calibrate its risks.
  ModelTraits traits() const override { return traits_of(true); }

 private:
  BoostingSettings settings_for(const FitJob& job, const TreeSamples& samples) const override;
  OutcomeTrees grow(BoostingContext& context, OutcomeLoss& training, OutcomeLoss& validation,
                    Index outcome) const override;
  bool gives_excess_risk() const override { return true; }

  int trees_ = 100;
  std::optional<double> feature_share_;
};

}  // namespace pansurv
