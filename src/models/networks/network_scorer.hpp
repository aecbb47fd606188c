#pragma once

#include <map>

#include "models/model.hpp"
#include "neural/network.hpp"

namespace pansurv {

/// Writes rows of terms into `operand`, from `first_row` on.
void store_terms(const Matrix<double>& terms, Operand& operand, Index first_row);

/// One or more networks that read the same terms, and differ in nothing but their weights and outputs.
/// Always in fp32, so that a model scores alike on any CPU.
class NetworkScorer : public Scorer {
 public:
  /// A network whose first outputs become the scores with the numbers `columns`. A negative number leaves an
  /// output out, and a score that no network gives is NaN.
  static Archive archive_of(const Architecture& architecture, const WeightValues& weights,
                            const std::vector<Index>& columns);

  /// `state` has the number of scores as "columns", and such archives as "networks/0" and so on.
  explicit NetworkScorer(Archive state);
  void score(const Matrix<double>& terms, Matrix<double>& scores) override;
  void score_split(const SplitTerms& terms, Matrix<double>& scores) override;
  ScoreForm form() const override;

 private:
  /// Networks that read their terms in one way, whole or split.
  struct Ensemble {
    struct Member {
      Architecture architecture;
      Network* network;
      WorkingWeights weights;
      std::vector<Index> columns;
    };

    void add(const Architecture& architecture, const WeightValues& weights, std::vector<Index> columns);
    /// From what the networks' inputs hold.
    void score(Index all_columns, Matrix<double>& scores);

    /// By the number of outputs: thousands of members then share one working space.
    std::map<Index, std::unique_ptr<Network>> networks;
    std::vector<Member> members;
  };

  Index columns_;
  Ensemble whole_;
  Ensemble split_;  ///< made when it is first needed
};

}  // namespace pansurv
