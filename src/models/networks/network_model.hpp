#pragma once

#include "models/networks/training_options.hpp"
#include "neural/architecture.hpp"
#include "neural/objective.hpp"

namespace pansurv {

/// Networks that predict outcomes. A subclass says what they are trained for.
class NetworkModel : public Model {
 public:
  void declare(Keys& keys) override;
  ModelTraits traits() const override;
  std::vector<std::filesystem::path> input_files() const override;
  void check(const FitJob& job) const override;
  Archive fit(const FitJob& job) const override;
  std::unique_ptr<Scorer> scorer(const Archive& state) const override;

 protected:
  /// For the outcomes of one network. It may add what it has learnt to `fit`. Collective.
  virtual std::unique_ptr<Objective> objective(const FitJob& job, const FollowUp& training,
                                               const FollowUp& validation, Archive& fit) const = 0;
  /// Whether it is one network with a single hidden layer, like the default and unlike the published ones.
  bool has_usual_shape() const {
    return training_.hidden.size() == 1 && !shape_.is_branched() && separate_ == Separate::no &&
           hierarchy_ == 0 && embeddings_.empty();
  }

 private:
  enum class Separate { no, category, disease };

  Archive train(const FitJob& job) const;
  /// All but the number of outcomes and the length of their embeddings.
  Architecture architecture_for(const FitJob& job) const;
  Matrix<float> embeddings_of(const FitJob& job, const std::vector<Outcome>& outcomes) const;
  /// The outcomes of each network.
  std::vector<std::vector<Index>> share_out(const FitJob& job, const std::vector<Outcome>& outcomes) const;

  TrainingOptions training_;
  std::optional<int> factors_;
  Separate separate_ = Separate::no;
  std::filesystem::path embeddings_;
  int hierarchy_ = 0;
  /// Holds the keys that go into the architecture as they are.
  Architecture shape_;
};

}  // namespace pansurv
