#pragma once

#include "analyses/explain/attributor.hpp"
#include "analyses/explain/feature_list.hpp"
#include "fitting/workspace.hpp"

namespace pansurv {

/// A stored fit with its replicates and the models that feed it, as one function of the original features.
/// Not collective.
class ExplainedFit {
 public:
  /// What a fit shares with those that feed it. It must outlive them.
  struct Context {
    const Workspace& workspace;
    FeatureList& features;  ///< gains the columns that they read
    int fold;
    int steps;
    bool may_sample;     ///< see Attributor::Setting
    const Rows& people;  ///< all who may be loaded
  };

  /// Explains the scores with the ascending numbers `outputs`. Those of a vae are its latent values, of the
  /// first replicate.
  ExplainedFit(const Context& context, const std::string& model, std::vector<Index> outputs);
  /// As a later model's replicate takes it.
  ExplainedFit(const Context& context, const std::string& model, std::vector<Index> outputs, Index replicate);
  ExplainedFit(const ExplainedFit&) = delete;
  ExplainedFit& operator=(const ExplainedFit&) = delete;
  ~ExplainedFit();

  /// Of the scorer at the top.
  const ScoreForm& form() const { return form_; }

  /// Encodes and scores people. The members below are about them, and number them from 0.
  void load(std::span<const Index> rows);
  /// Makes them the references. It must come before add_attributions.
  void take_as_references();
  /// [people, outputs]
  const Matrix<double>& scores() const { return scores_; }
  /// Writes the columns of [people, features] that it reads. Missing is NaN.
  void read_features(Matrix<float>& values) const;
  /// Adds `weight` times the attributions against some references to [features, outputs or the mix's
  /// columns].
  void add_attributions(Index person, std::span<const Index> references, float weight,
                        const Matrix<float>* mix, Eigen::Ref<Matrix<float>> sums);

 private:
  class Replicates;

  void read_replicates(const Context& context, const std::string& model, std::optional<Index> for_replicate);

  std::vector<Index> outputs_;
  std::vector<std::unique_ptr<Replicates>> replicates_;
  Index count_ = 0;
  ScoreForm form_;
  Matrix<double> scores_;
};

}  // namespace pansurv
