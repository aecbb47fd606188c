#include "models/blend/term_basis.hpp"

#include <algorithm>
#include <cmath>

#include "core/timing.hpp"
#include "stats/statistics.hpp"

namespace pansurv {
namespace {

/// The terms of training people who are evenly spread over the cohort, on every rank. Collective.
Matrix<float> sample_of_terms(const FitJob& job) {
  const Index terms = job.encoder.terms(), everyone = job.training.people;
  const Index wanted = std::min(everyone, std::clamp<Index>(2'000'000 / terms, 1024, 8192));
  const Index first = job.comm.sum_before(std::ssize(job.training.rows));
  Sample some;
  for (Index n = 0; n < wanted; ++n) {
    const Index i = n * everyone / wanted - first;
    if (i >= 0 && i < std::ssize(job.training.rows)) some.rows.push_back(job.training.rows[i]);
  }
  const Matrix<float> mine = job.terms_of<float>(some);
  const std::vector<float> all = job.comm.gather_all(std::vector(mine.data(), mine.data() + mine.size()));
  return Matrix<float>::Map(all.data(), wanted, terms);
}

}  // namespace

double TermBasis::Input::at(double x) const {
  if (knots.empty()) return x;
  x = std::clamp(x, knots.front(), knots.back());
  std::size_t below = 0;
  for (std::size_t j = 1; j + 1 < knots.size(); ++j) below += x > knots[j] ? 1 : 0;
  return std::lerp(values[below], values[below + 1], (x - knots[below]) / (knots[below + 1] - knots[below]));
}

TermBasis TermBasis::of_terms(std::span<const Index> terms) {
  TermBasis basis;
  for (const Index term : terms) basis.inputs_.push_back({term});
  return basis;
}

TermBasis TermBasis::of_curves(const FitJob& job, int degree) {
  const Matrix<float> sample = sample_of_terms(job);
  const Timed timed(Activity::preprocessing);
  TermBasis basis;
  for (Index term = 0; term < sample.cols(); ++term)
    basis.add_curves(term, {sample.col(term).begin(), sample.col(term).end()}, degree);
  return basis;
}

void TermBasis::add_curves(Index term, std::vector<double> sample, int degree) {
  // Gaps were filled with the mean, and would pile up there.
  std::vector<double> sorted = sample;
  std::erase_if(sorted, [](double value) { return std::abs(value) < 1e-7; });
  std::ranges::sort(sorted);
  const auto count = static_cast<double>(sorted.size());
  Input first{term};
  for (int step = -7; step <= 7 && !sorted.empty(); ++step) {
    const double knot = sorted[static_cast<std::size_t>(normal_tail(-0.4 * step) * count)];
    if (!first.knots.empty() && knot == first.knots.back()) continue;
    const auto tied = std::equal_range(sorted.begin(), sorted.end(), knot);
    const auto mid_rank = static_cast<double>((tied.first - sorted.begin()) + (tied.second - sorted.begin()));
    first.knots.push_back(knot);
    first.values.push_back(normal_quantile(mid_rank / 2 / count));
  }
  // A normal term's outer knots lie at 2.8.
  constexpr double long_tail = 3.6;
  const bool curves = first.knots.size() > 2;
  const bool has_long_tail = curves && std::max(-first.knots.front(), first.knots.back()) > long_tail;
  if (!has_long_tail) first.values = first.knots;
  if (!curves || (degree == 1 && !has_long_tail)) return inputs_.push_back({term});

  // Gram and Schmidt's method on the sample, with the values at the knots kept in step.
  const Index knots = std::ssize(first.knots), people = std::ssize(sample);
  std::vector<Eigen::ArrayXd> found{Eigen::ArrayXd::Ones(knots + people)};
  for (int power = 1; power <= std::min<Index>(degree, knots - 1); ++power) {
    Input input = first;
    for (double& value : input.values) value = std::pow(value, power);
    Eigen::ArrayXd next(knots + people);
    next.head(knots) = as_array(input.values.data(), knots);
    for (Index i = 0; i < people; ++i) next[knots + i] = input.at(sample[i]);
    for (const Eigen::ArrayXd& earlier : found) next -= (next * earlier).tail(people).mean() * earlier;
    const double deviation = std::sqrt(next.tail(people).square().mean());
    if (power > 1 && deviation < 0.01) break;
    found.emplace_back(next / deviation);
    as_array(input.values.data(), knots) = found.back().head(knots);
    inputs_.push_back(std::move(input));
  }
}

TermBasis::TermBasis(const Archive& stored) {
  const std::vector<Index>&terms = stored.get<Index>("term"), &first = stored.get<Index>("first_knot");
  const auto part = [&](const char* name, std::size_t input) {
    const std::vector<double>& all = stored.get<double>(name);
    return std::vector(all.begin() + first.at(input), all.begin() + first.at(input + 1));
  };
  for (std::size_t j = 0; j < terms.size(); ++j)
    inputs_.push_back({terms[j], part("knots", j), part("values", j)});
}

Archive TermBasis::archive() const {
  std::vector<Index> terms, first{0};
  std::vector<double> knots, values;
  for (const Input& input : inputs_) {
    terms.push_back(input.term);
    knots.insert(knots.end(), input.knots.begin(), input.knots.end());
    values.insert(values.end(), input.values.begin(), input.values.end());
    first.push_back(std::ssize(knots));
  }
  Archive stored;
  stored.put("term", terms);
  stored.put("first_knot", first);
  stored.put("knots", knots);
  stored.put("values", values);
  return stored;
}

int TermBasis::degree_of(Index input) const {
  return input > 0 && term_of(input - 1) == term_of(input) ? degree_of(input - 1) + 1 : 1;
}

std::vector<Index> TermBasis::terms() const {
  std::vector<Index> found;
  for (const Input& input : inputs_) {
    if (found.empty() || found.back() != input.term) found.push_back(input.term);
  }
  return found;
}

TermBasis TermBasis::on_its_own_terms() const {
  const std::vector<Index> own = terms();
  TermBasis narrow = *this;
  for (Input& input : narrow.inputs_) input.term = std::ranges::lower_bound(own, input.term) - own.begin();
  return narrow;
}

bool TermBasis::is_identity(Index terms) const {
  return inputs() == terms && std::ranges::all_of(inputs_, [](const Input& in) { return in.knots.empty(); });
}

void TermBasis::apply(const double* terms, double* inputs) const {
  for (const Input& input : inputs_) *inputs++ = input.at(terms[input.term]);
}

Matrix<double> TermBasis::applied_to(const Matrix<double>& terms) const {
  Matrix<double> found(terms.rows(), inputs());
  for (Index i = 0; i < terms.rows(); ++i) apply(terms.row(i).data(), found.row(i).data());
  return found;
}

}  // namespace pansurv
