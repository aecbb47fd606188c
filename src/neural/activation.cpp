#include "neural/activation.hpp"

#include "core/arrays.hpp"
#include "neural/quick_exp.hpp"

namespace pansurv {
namespace {

void rectify(float leak, Index count, float* values, float* slopes) {
#pragma omp simd
  for (Index j = 0; j < count; ++j) {
    slopes[j] = values[j] > 0 ? 1 : leak;
    values[j] *= slopes[j];
  }
}

void exponential_linear(float scale, float alpha, Index count, float* values, float* slopes) {
#pragma omp simd
  for (Index j = 0; j < count; ++j) {
    const bool positive = values[j] > 0;
    const float power = quick_exp(within(values[j], -80, 0));
    values[j] = scale * (positive ? values[j] : alpha * (power - 1));
    slopes[j] = scale * (positive ? 1 : alpha * power);
  }
}

}  // namespace

void activate(Activation activation, Index count, float* values, float* slopes) {
  auto value = as_array(values, count);
  auto slope = as_array(slopes, count);
  switch (activation) {
    case Activation::silu:
#pragma omp simd
      for (Index j = 0; j < count; ++j) {
        const float gate = logistic_of(values[j]);
        values[j] *= gate;
        slopes[j] = gate + values[j] * (1 - gate);
      }
      break;
    case Activation::relu:
      rectify(0, count, values, slopes);
      break;
    case Activation::leaky_relu:
      rectify(0.01F, count, values, slopes);
      break;
    case Activation::elu:
      exponential_linear(1, 1, count, values, slopes);
      break;
    case Activation::selu:
      exponential_linear(1.050700987F, 1.673263242F, count, values, slopes);
      break;
    case Activation::tanh:
      value = value.tanh();
      slope = 1 - value.square();
      break;
    case Activation::identity:
      slope = 1;
      break;
  }
}

}  // namespace pansurv
