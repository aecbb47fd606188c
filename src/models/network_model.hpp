#pragma once

#include "models/model.hpp"
#include "neural/activation.hpp"
#include "neural/objective.hpp"

namespace pansurv {

/// A multitask perceptron. A subclass says what it is trained for.
class NetworkModel : public Model {
 public:
  void declare(Keys& keys) override;
  ModelTraits traits() const override;
  Archive fit(const FitJob& job) const override;
  std::unique_ptr<Scorer> scorer(const Archive& state) const override;

 protected:
  /// It may add what it has learnt to `fit`. Collective.
  virtual std::unique_ptr<Objective> objective(const FitJob& job, Archive& fit) const = 0;

 private:
  enum class Precision { automatic, fp32, bf16 };
  bool uses_bf16() const;

  std::vector<int> hidden_{256, 32};
  Activation activation_ = Activation::silu;
  bool batch_norm_ = false;
  double dropout_ = 0;
  std::optional<int> batch_;
  int epochs_ = 100;
  double learning_rate_ = 2e-3;
  int patience_ = 5;
  double weight_decay_ = 0.05;
  double shrinkage_ = 1;
  double averaging_ = 1;
  Precision precision_ = Precision::automatic;
};

}  // namespace pansurv
