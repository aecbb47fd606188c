#pragma once

#include "models/model.hpp"

namespace pansurv {

/// A model whose score is a weighted sum of the standardised terms.
class LinearModel : public Model {
 public:
  std::unique_ptr<Scorer> scorer(const Archive& state) const override;

 protected:
  /// From [outcomes, terms] per standard deviation to [terms, outcomes] per original unit. A constant term
  /// gets NaN.
  static Matrix<double> per_original_unit(const Matrix<double>& standardised, const Encoder& encoder);
  /// Stores the coefficients, [outcomes, terms] per standard deviation, for users and for the scorer. NaN
  /// marks a dropped term, which scores as zero; an outcome that has nothing else scores NaN.
  static void store_coefficients(Archive& fit, const Matrix<double>& standardised, const Encoder& encoder);
};

}  // namespace pansurv
