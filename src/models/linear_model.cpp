#include "models/linear_model.hpp"

#include "core/product.hpp"

namespace pansurv {
namespace {

class LinearScorer : public Scorer {
 public:
  explicit LinearScorer(const Archive& state) : weights_(state.matrix<Matrix<double>>("weights")) {}

  void score(const Matrix<double>& terms, Matrix<double>& scores) override {
    scores.resize(terms.rows(), weights_.cols());
    multiply(factor(terms), factor(weights_), scores.data());
  }

 private:
  Matrix<double> weights_;
};

}  // namespace

std::unique_ptr<Scorer> LinearModel::scorer(const Archive& state) const {
  return std::make_unique<LinearScorer>(state);
}

Matrix<double> LinearModel::per_original_unit(const Matrix<double>& standardised, const Encoder& encoder) {
  Matrix<double> original = standardised.transpose();
  for (Index term = 0; term < original.rows(); ++term) {
    const double deviation = encoder.deviations()[term];
    original.row(term) /= deviation > 0 ? deviation : not_a_number;
  }
  return original;
}

void LinearModel::store_coefficients(Archive& fit, const Matrix<double>& standardised,
                                     const Encoder& encoder) {
  fit.put_matrix("coefficients", per_original_unit(standardised, encoder));
  Matrix<double> weights = standardised.transpose();
  for (auto outcome : weights.colwise()) {
    if (!outcome.array().isNaN().all()) outcome = outcome.array().isNaN().select(0.0, outcome);
  }
  fit.put_matrix("state/weights", weights);
}

}  // namespace pansurv
