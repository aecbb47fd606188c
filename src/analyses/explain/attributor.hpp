#pragma once

#include "core/product.hpp"
#include "models/model.hpp"
#include "models/score_form.hpp"

namespace pansurv {

/// A person against some of the references.
struct Contrast {
  const double* person;
  std::span<const Index> references;
  /// [outputs, columns]. If it is given, the attributions are those of these sums of the outputs.
  const Matrix<float>* mix;
};

/// Shares out, among a scorer's inputs, the difference between a person's scores and the references' mean.
class Attributor {
 public:
  /// What it refers to must outlive the attributor.
  struct Setting {
    const Matrix<double>& references;   ///< [references, inputs]
    const std::vector<Index>& outputs;  ///< the scores to explain
    /// The terms that are products. The inputs are the terms, and then the two factors of each product, which
    /// get its attribution.
    const std::vector<Index>& products;
    int steps;
    /// Whether a deep network may estimate from some of the references what would be dear to take from all.
    bool may_sample = false;
  };
  /// For any form but FilledForm.
  static std::unique_ptr<Attributor> make(Scorer& scorer, const Setting& setting);

  virtual ~Attributor() = default;
  /// Writes [inputs, outputs or the mix's columns]. A score that was not fitted gets zeros.
  virtual void attribute(const Contrast& contrast, Matrix<float>& found) = 0;
};

/// How a form is explained, in words.
std::string method_of(const ScoreForm& form);

void multiply_into(const Factor& left, const Factor& right, Matrix<float>& product);
/// The product of `values` and `mix`. It is quick when each outcome takes only its own score.
void apply_mix(const Matrix<float>& values, const Matrix<float>& mix, Matrix<float>& mixed);

/// Calls attribute(matrix), and leaves that in `found`, mixed if there is a mix.
template <class Attribute>
void attribute_then_mix(const Matrix<float>* mix, Matrix<float>& found, const Attribute& attribute) {
  if (mix == nullptr) return attribute(found);
  Matrix<float> unmixed;
  attribute(unmixed);
  apply_mix(unmixed, *mix, found);
}

}  // namespace pansurv
