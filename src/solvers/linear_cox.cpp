#include "solvers/linear_cox.hpp"

#include <algorithm>
#include <memory>

#include "core/memory.hpp"
#include "solvers/design_moments.hpp"

namespace pansurv {

template <class T>
LinearCox<T>::LinearCox(Design<T>& design, const RiskSets& risk_sets)
    : design_(&design), risk_sets_(&risk_sets), widest_panel_(CoxKernel<T>::widest_panel(risk_sets)) {
  design.use_gpu(risk_sets.comm(), widest_panel_);
}

template <class T>
Matrix<float> LinearCox<T>::follow_cases(Index outcome) {
  // Written out in full, the cases of a sparse design would outweigh it.
  if (!design_->sparse().empty()) return {};
  const Communicator& comm = risk_sets_->comm();
  const std::vector<int> cases = risk_sets_->cases_of(outcome);
  const Index count = comm.sum_of(std::ssize(cases));
  if (count > most_cases) return {};
  Index place = cases_before_[outcome] = comm.sum_before(std::ssize(cases));
  Matrix<float> features = Matrix<float>::Zero(count, design_->features());
  for (const int person : cases) design_->copy_person(person, features.row(place++).data());
  comm.sum(features.data(), features.size());
  return features;
}

template <class T>
void LinearCox<T>::prepare(std::span<const Index> outcomes) {
  if (std::ranges::equal(outcomes, outcomes_)) return;
  outcomes_.assign(outcomes.begin(), outcomes.end());
  panels_ = risk_sets_->panels(outcomes, widest_panel_);
  kernels_.clear();
  for (std::vector<Index> panel : panels_) {
    for (Index& position : panel) position = outcomes[position];
    const Index size = design_->people() * kernels_.emplace_back(*risk_sets_, std::move(panel)).width();
    if (std::ssize(scores_) >= size) continue;
    allocate_large(storage_, size + CoxKernel<T>::lanes);
    void* start = storage_.data();
    std::size_t room = storage_.size() * sizeof(T);
    scores_ = {static_cast<T*>(std::align(64, size * sizeof(T), start, room)),
               static_cast<std::size_t>(size)};
  }
}

// People weigh as much as their expected events. The features are measured from their one mean, where the
// Hessian has a mean for each risk set.
template <class T>
std::vector<LinearLoss::Curvature> LinearCox<T>::curvatures(std::span<const Index> outcomes,
                                                            const Matrix<double>& coefficients,
                                                            std::span<const std::vector<Index>> features) {
  prepare(outcomes);
  std::vector<Curvature> found(outcomes.size());
  Matrix<float> expected;
  for (std::size_t p = 0; p < panels_.size(); ++p) {
    const std::vector<Index>& rows = panels_[p];
    const Index width = kernels_[p].width();
    design_->score(coefficients, rows, scores_.data(), width);
    kernels_[p].loss(scores_.data());
    kernels_[p].gradient(scores_.data());
    for_blocks(std::ssize(rows), CoxKernel<T>::lanes, [&](Range strip) {
      expected.resize(strip.size(), design_->people());
      for_blocks(design_->people(), 64, [&](Range people) {
        for (Index lane = 0; lane < strip.size(); ++lane) {
          for (Index i = people.begin; i < people.end; ++i)
            expected(lane, i) = static_cast<float>(scores_[i * width + strip.begin + lane]);
        }
      });
      for (Index lane = 0; lane < strip.size(); ++lane) {
        const Index row = rows[strip.begin + lane];
        const std::span<float> weights(expected.data() + lane * expected.cols(), expected.cols());
        for (const int person : risk_sets_->cases_of(outcomes[row]))
          weights[person] += static_cast<float>(risk_sets_->weight(person));
        found[row] = DesignMoments(risk_sets_->comm(), *design_, features[row], weights).curvature(true);
      }
    });
  }
  return found;
}

template <class T>
LinearLoss::Evaluation LinearCox<T>::pass(std::span<const Index> outcomes, const Matrix<double>& coefficients,
                                          Derivatives derivatives, const Inspect& inspect) {
  prepare(outcomes);
  Evaluation result{std::vector<double>(outcomes.size()), {}, {}};
  if (!cases_before_.empty()) result.case_shares.setZero(std::ssize(outcomes), most_cases);
  if (derivatives != Derivatives::none) result.gradient.setZero(std::ssize(outcomes), design_->features());
  for (std::size_t p = 0; p < panels_.size(); ++p) {
    const std::vector<Index>& rows = panels_[p];
    CoxKernel<T>& kernel = kernels_[p];
    design_->score(coefficients, rows, scores_.data(), kernel.width());
    const std::vector<double> losses = kernel.loss(scores_.data());
    for (Index lane = 0; lane < std::ssize(rows); ++lane) {
      result.loss[rows[lane]] = losses[lane];
      if (inspect) inspect(kernel, lane, rows[lane]);
    }
    if (derivatives == Derivatives::none) continue;
    kernel.gradient(scores_.data());
    for (Index lane = 0; lane < std::ssize(rows); ++lane) {
      const auto followed = cases_before_.find(outcomes[rows[lane]]);
      if (followed == cases_before_.end()) continue;
      Index place = followed->second;
      for (const int person : risk_sets_->cases_of(followed->first)) {
        const double expected = 1 + scores_[person * kernel.width() + lane] / risk_sets_->weight(person);
        result.case_shares(rows[lane], place++) = static_cast<float>(std::clamp(expected, 1e-7, 0.999));
      }
    }
    design_->project(scores_.data(), kernel.width(), rows, derivatives == Derivatives::leading,
                     result.gradient);
  }
  risk_sets_->comm().sum(result.gradient.data(), result.gradient.size());
  risk_sets_->comm().sum(result.case_shares.data(), result.case_shares.size());
  return result;
}

template class LinearCox<float>;
template class LinearCox<double>;

}  // namespace pansurv
