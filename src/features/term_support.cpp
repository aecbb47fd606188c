#include "features/term_support.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include "features/bound_columns.hpp"
#include "features/encoder.hpp"

namespace pansurv {
namespace {

/// Counts, for each term, the people and the events whose value lies in a range. Missing values are infinite.
///
/// The first `dense` terms come a row at a time. For the others, only the cells that are not 0 come, and each
/// corrects the count that a row of zeros would give.
class SideCounter {
 public:
  SideCounter(Index terms, Index dense, Index outcomes)
      : from_(terms),
        to_(terms),
        least_(terms, infinity),
        greatest_(terms, -infinity),
        people_(terms),
        nonzeros_(terms),
        inside_(dense),
        counted_(dense),
        narrow_inside_(dense),
        dense_events_(Matrix<std::uint8_t>::Zero(outcomes, dense)),
        events_(Matrix<int>::Zero(terms, outcomes)) {}

  void set_range(Index term, double from, double to) {
    std::tie(from_[term], to_[term]) = std::pair(from, to);
  }

  /// `events` are the outcomes that this person gets.
  void add_cell(Index term, double value, std::span<const int> events) {
    ++nonzeros_[term];
    note_value(term, value);
    const int change = (holds(term, value) ? 1 : 0) - (holds(term, 0) ? 1 : 0);
    if (change == 0) return;
    people_[term] += change;
    for (const int outcome : events) events_(term, outcome) += change;
  }

  /// Someone with several rows counts once, if any of them lies in the range.
  void add_row(const std::vector<double>& values, bool of_new_person) {
    if (of_new_person) std::ranges::fill(counted_, 0);
    const double *const value = values.data(), *const from = from_.data(), *const to = to_.data();
    double *const least = least_.data(), *const greatest = greatest_.data();
    Index* const people = people_.data();
    Index *const inside = inside_.data(), *const counted = counted_.data();
    const Index terms = std::ssize(values);
#pragma omp simd
    for (Index t = 0; t < terms; ++t) {
      const bool is_inside = value[t] >= from[t] && value[t] <= to[t];
      least[t] = is_inside && value[t] < least[t] ? value[t] : least[t];
      greatest[t] = is_inside && value[t] > greatest[t] ? value[t] : greatest[t];
      inside[t] = is_inside ? 1 : 0;
      people[t] += inside[t] & ~counted[t];
      counted[t] |= inside[t];
    }
    is_narrowed_ = false;
  }

  /// Of the row that was added last.
  void add_event(Index outcome) {
    if (!std::exchange(is_narrowed_, true)) std::ranges::copy(inside_, narrow_inside_.begin());
    std::uint8_t* const events = dense_events_.data() + outcome * dense_events_.cols();
    const std::uint8_t* const inside = narrow_inside_.data();
    const Index terms = dense_events_.cols();
#pragma omp simd
    for (Index t = 0; t < terms; ++t) events[t] += events[t] < TermSupport::most_events ? inside[t] : 0;
  }

  /// `rows` and `events`, for each outcome, are all of this rank's.
  void combine(const Communicator& comm, Index rows, const Eigen::RowVectorXi& events) {
    events_.topRows(dense_events_.cols()) = dense_events_.transpose().cast<int>();
    for (Index term = dense_events_.cols(); term < events_.rows(); ++term) {
      if (!holds(term, 0)) continue;
      if (nonzeros_[term] < rows) note_value(term, 0);
      people_[term] += rows;
      events_.row(term) += events;
    }
    comm.sum(people_);
    comm.max(greatest_.data(), std::ssize(greatest_));
    for (double& value : least_) value = -value;
    comm.max(least_.data(), std::ssize(least_));
    for (double& value : least_) value = -value;
    comm.sum(events_.data(), events_.size());
  }

  Index people(Index term) const { return people_[term]; }
  Index events(Index term, Index outcome) const {
    return std::min<Index>(events_(term, outcome), TermSupport::most_events);
  }
  bool is_constant(Index term) const { return least_[term] >= greatest_[term]; }

 private:
  bool holds(Index term, double value) const { return value >= from_[term] && value <= to_[term]; }
  void note_value(Index term, double value) {
    if (!holds(term, value)) return;
    least_[term] = std::min(least_[term], value);
    greatest_[term] = std::max(greatest_[term], value);
  }

  std::vector<double> from_, to_, least_, greatest_;
  std::vector<Index> people_, nonzeros_;
  /// As wide as the values, since a loop that also has bytes is vectorised only from 64 terms on.
  std::vector<Index> inside_, counted_;
  std::vector<std::uint8_t> narrow_inside_;
  bool is_narrowed_ = false;
  Matrix<std::uint8_t> dense_events_;  ///< [outcomes, dense]
  Matrix<int> events_;                 ///< [terms, outcomes]
};

}  // namespace

Index TermSides::fewest(Index of_upper, Index of_lower) const {
  if (upper_is_constant && lower_is_constant && of_upper > 0 && of_lower > 0)
    return std::min(of_upper, of_lower);
  if (upper_is_constant == lower_is_constant) return of_upper + of_lower;
  return lower_is_constant ? of_upper : of_lower;
}

TermSupport count_term_support(const Communicator& comm, const Archive& terms, const ColumnSource& features,
                               std::span<const Index> rows, const FollowUp* follow_up,
                               std::span<const Index> persons) {
  constexpr double largest = std::numeric_limits<double>::max();
  const auto& columns = terms.get<int>("column");
  const auto& levels = terms.get<double>("level");
  const auto& means = terms.get<double>("mean");
  const Index count = std::ssize(columns), outcomes = follow_up != nullptr ? follow_up->outcomes() : 0;
  // Someone's episodes count once, which corrections to a row of zeros cannot tell.
  const bool on_both_sides = comm.any(!persons.empty());
  const std::vector<Index> every = every_column(features);
  const SplitColumns split(features, every, std::vector(every.size(), on_both_sides));
  const auto place_in = [](const std::vector<Index>& places, Index column) {
    return std::ranges::lower_bound(places, column) - places.begin();
  };
  std::vector<Index> order = places_in({0, count});
  const Index dense =
      std::stable_partition(order.begin(), order.end(),
                            [&](Index t) { return std::ranges::binary_search(split.dense, columns[t]); }) -
      order.begin();
  std::vector<Index> dense_places;
  std::vector<std::vector<Index>> of_sparse_column(split.sparse.size());
  SideCounter upper(count, dense, outcomes), lower(count, dense, outcomes);
  for (Index n = 0; n < count; ++n) {
    const Index t = order[n];
    if (n < dense) {
      dense_places.push_back(place_in(split.dense, columns[t]));
    } else {
      of_sparse_column[place_in(split.sparse, columns[t])].push_back(n);
    }
    const bool is_number = std::isnan(levels[t]);
    upper.set_range(n, is_number ? std::nextafter(means[t], infinity) : levels[t],
                    is_number ? largest : levels[t]);
    if (std::isfinite(levels[t])) {
      lower.set_range(n, 0, 0);
    } else {
      lower.set_range(n, -largest, is_number ? means[t] : largest);
    }
  }
  Eigen::RowVectorXi all_events = Eigen::RowVectorXi::Zero(outcomes);
  comm.agree([&] {
    std::vector<double> values(dense);
    std::vector<int> events;
    const auto or_infinite = [](double value) { return std::isnan(value) ? infinity : value; };
    split.read(rows, [&](Range block, const Matrix<double>& raw, const SparseCells& nonzeros) {
      for (Index i = 0, at = block.begin; i < block.size(); ++i, ++at) {
        events.clear();
        for (const Record& record :
             follow_up != nullptr ? follow_up->records_of(at) : std::span<const Record>()) {
          if (record.status != Status::event || record.time <= follow_up->entry[at]) continue;
          events.push_back(record.outcome);
          ++all_events[record.outcome];
        }
        for (Index n = 0; n < dense; ++n) values[n] = or_infinite(raw(i, dense_places[n]));
        const bool of_new_person = persons.empty() || at == 0 || persons[at] != persons[at - 1];
        for (SideCounter* side : {&upper, &lower}) {
          side->add_row(values, of_new_person);
          for (const int outcome : events) side->add_event(outcome);
          for (const auto& cell : nonzeros.row(i)) {
            for (const Index n : of_sparse_column[cell.place])
              side->add_cell(n, or_infinite(cell.value), events);
          }
        }
      }
    });
  });
  upper.combine(comm, std::ssize(rows), all_events);
  lower.combine(comm, std::ssize(rows), all_events);

  TermSupport support{std::vector<Index>(count), Matrix<std::uint8_t>(count, outcomes)};
  for (Index n = 0; n < count; ++n) {
    const Index t = order[n];
    const TermSides sides{upper.people(n), lower.people(n), upper.is_constant(n),
                          lower.is_constant(n) || std::isinf(levels[t])};
    support.people[t] = on_both_sides ? sides.fewest_people_over_time() : sides.fewest_people();
    for (Index k = 0; k < outcomes; ++k) {
      support.events(t, k) = static_cast<std::uint8_t>(
          std::min(sides.fewest(upper.events(n, k), lower.events(n, k)), TermSupport::most_events));
    }
  }
  return support;
}

Index default_reference(std::span<const double> level_counts) {
  // The choice must not depend on sharing.min_count, which refits nothing; this is the strictest usual value.
  constexpr double fewest_people = 21, smallest_share = 0.01;
  const auto first = std::ranges::find_if(level_counts, [](double count) { return count > 0; });
  if (first == level_counts.end()) return 0;
  const auto commonest = std::ranges::max_element(level_counts);
  const double people = std::accumulate(level_counts.begin(), level_counts.end(), 0.0);
  const bool rare = *first < std::max(fewest_people, smallest_share * people) && 3 * *first < *commonest;
  return (rare ? commonest : first) - level_counts.begin();
}

}  // namespace pansurv
