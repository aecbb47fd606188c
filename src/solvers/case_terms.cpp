#include "solvers/case_terms.hpp"

#include <algorithm>
#include <numeric>

namespace pansurv {

CaseTerms::CaseTerms(LinearLoss& loss, Index outcomes, Range mine, Index features)
    : cases_(mine.size()), order_(features) {
  std::iota(order_.begin(), order_.end(), 0);
  for (Index k = 0; k < outcomes; ++k) {
    if (loss.curvature(k) > static_cast<double>(std::min(features / 4, LinearLoss::most_cases))) continue;
    Matrix<float> cases = loss.follow_cases(k);
    if (k >= mine.begin && k < mine.end) cases_[k - mine.begin] = std::move(cases);
  }
}

void CaseTerms::set_features(const std::vector<Index>& features) {
  if (std::ranges::all_of(cases_, [](const Matrix<float>& cases) { return cases.rows() == 0; })) return;
  std::vector<Index> source = places_in({0, std::ssize(order_)});
  for (std::size_t j = 0; j < features.size(); ++j) {
    const auto found = std::ranges::find(order_, features[j]) - order_.begin();
    std::swap(order_[j], order_[found]);
    std::swap(source[j], source[found]);
  }
  for (Matrix<float>& cases : cases_) {
    if (cases.rows() > 0) cases = cases(Eigen::seqN(0, cases.rows()), source).eval();
  }
}

void CaseTerms::add_slopes(const Matrix<float>& shares, const Vector<double>& task_weights,
                           const Matrix<float>& steps, Matrix<float>& slopes) const {
#pragma omp parallel for schedule(dynamic) if (steps.size() > 10000)
  for (Index k = 0; k < steps.rows(); ++k) {
    if (cases_[k].rows() == 0 || task_weights[k] == 0) continue;
    const auto cases = cases_[k].leftCols(steps.cols());
    const auto share = shares.row(k).head(cases.rows()).array();
    const Eigen::RowVectorXf moves = steps.row(k) * cases.transpose();
    const Eigen::RowVectorXf raised = share * moves.array().min(40.0F).exp();
    const Eigen::RowVectorXf gains =
        static_cast<float>(task_weights[k]) * (raised.array() / (1 - share + raised.array()) - share);
    slopes.row(k).noalias() += gains * cases;
  }
}

}  // namespace pansurv
