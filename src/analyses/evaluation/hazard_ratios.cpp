#include "analyses/evaluation/hazard_ratios.hpp"

#include "features/encoder.hpp"
#include "metrics/incidence.hpp"
#include "metrics/rank_tests.hpp"
#include "solvers/subject_cox.hpp"
#include "stats/statistics.hpp"

namespace pansurv {
namespace {

/// The participants' age and sex, as two columns.
class Demography : public ColumnSource {
 public:
  explicit Demography(const Cohort& cohort) : cohort_(cohort) {}

  const std::vector<Column>& columns() const override { return columns_; }
  void read_columns(std::span<const Index> rows, std::span<const Index> columns,
                    double* values) const override {
    const FollowUp f = cohort_.follow_up(rows, {});
    for (Index i = 0; i < f.people(); ++i) {
      for (const Index column : columns) *values++ = column == 0 ? f.age[i] : f.male[i];
    }
  }

 private:
  const Cohort& cohort_;
  std::vector<Column> columns_ = {{"age", "", false, {}, 0}, {"sex", "", false, {}, 0}};
};

void append_terms(Matrix<double>& terms, const ColumnSource& source, std::span<const Index> columns,
                  const Rows& rows) {
  if (columns.empty()) return;
  const Encoder encoder(Encoder::fit(Communicator::self(), source, columns, rows), source);
  terms.conservativeResize(Eigen::NoChange, terms.cols() + encoder.terms());
  encoder.encode(rows, [&](Range block, const Matrix<double>& encoded) {
    terms.middleRows(block.begin, block.size()).rightCols(encoder.terms()) = encoded;
  });
}

/// Within each fold, to mean 0 and standard deviation 1.
std::vector<Subject> standardised(const Followed& people, std::vector<Subject> subjects) {
  std::vector<Subject> all;
  for (const std::vector<Subject>& of_fold : split_by_group(std::move(subjects), people.folds())) {
    if (of_fold.empty()) continue;
    Eigen::ArrayXd scores(of_fold.size());
    std::ranges::transform(of_fold, scores.begin(),
                           [&](const Subject& s) { return s.score - of_fold[0].score; });
    scores -= scores.mean();
    const double deviation = std::sqrt(scores.square().sum() / static_cast<double>(scores.size() - 1));
    for (Index i = 0; i < scores.size(); ++i) {
      all.push_back(of_fold[i]);
      all.back().score = deviation > 0 ? scores[i] / deviation : 0;
    }
  }
  return all;
}

}  // namespace

Matrix<double> adjustment_terms(const Cohort& cohort, const Rows& rows, std::span<const Index> columns) {
  Matrix<double> terms(rows.size(), 0);
  append_terms(terms, Demography(cohort), std::array<Index, 2>{0, 1}, rows);
  append_terms(terms, cohort, columns, rows);
  return terms;
}

void record_hazard_ratios(const Followed& people, Index outcome, const std::vector<double>& scores,
                          const std::vector<double>& tertiles, const Matrix<double>& adjustments,
                          std::span<const double> clusters, Ties ties, int min_events, Findings& findings) {
  std::vector<double> ratios, intervals, p;
  std::vector<std::uint8_t> reasons;
  const auto add = [&](double coefficient, double error, Reason reason) {
    if (reason != Reason::none) coefficient = error = not_a_number;
    ratios.push_back(std::exp(coefficient));
    for (const double z : {-z_95, z_95}) intervals.push_back(std::exp(coefficient + z * error));
    p.push_back(normal_p(coefficient / error));
    reasons.push_back(static_cast<std::uint8_t>(reason));
  };

  const std::vector<Subject> subjects = standardised(people, people.ranked(outcome, scores));
  if (const Index events = count_events(subjects); events < min_events || !people.weights().empty()) {
    for (std::size_t t = 0; t < score_terms.size(); ++t)
      add(0, 0,
          events == 0 ? Reason::no_events
                      : (events < min_events ? Reason::few_events : Reason::sampling_weights));
  } else {
    const SubjectCox cox(Communicator::self(), subjects, ties, people.strata());
    std::optional<Sandwich> sandwich;
    if (!clusters.empty()) {
      std::vector<double> of_subjects(subjects.size());
      std::ranges::transform(subjects, of_subjects.begin(),
                             [&](const Subject& s) { return clusters[s.person]; });
      sandwich.emplace(Communicator::self(), of_subjects);
    }
    const double widening = people.clusters() < ample_clusters ? widening_for_clusters(people.clusters()) : 1;
    // The score's terms come last, so that they are the ones dropped if the adjustments explain them.
    const auto fit_last = [&](Index added, const std::function<double(const Subject&, Index)>& value) {
      Matrix<double> design(subjects.size(), adjustments.cols() + added);
      for (Index i = 0; i < design.rows(); ++i) {
        design.row(i).head(adjustments.cols()) = adjustments.row(subjects[i].person);
        for (Index t = 0; t < added; ++t) design(i, adjustments.cols() + t) = value(subjects[i], t);
      }
      const NewtonFit fit = cox.fit(std::move(design), sandwich ? &*sandwich : nullptr);
      for (Index t = adjustments.cols(); t < fit.coefficients.size(); ++t) {
        const bool sound = fit.converged && fit.states[t] == TermState::estimated && !std::isnan(widening);
        add(fit.coefficients[t], widening * fit.standard_errors[t],
            sound ? Reason::none : Reason::not_estimable);
      }
    };
    fit_last(2, [&](const Subject& s, Index t) {
      return tertiles[s.person] == static_cast<double>(t + 1) ? 1 : 0;
    });
    fit_last(1, [](const Subject& s, Index) { return s.score; });
  }
  const Index terms = std::ssize(score_terms);
  findings.add("tertiles/hazard_ratio", ratios, {terms});
  findings.add("tertiles/hazard_ratio_interval", intervals, {terms, 2});
  findings.add("tertiles/hazard_ratio_p", p, {terms});
  findings.add("tertiles/hazard_ratio_reason", reasons, {terms});
}

}  // namespace pansurv
