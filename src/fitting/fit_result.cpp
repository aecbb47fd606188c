#include "fitting/fit_result.hpp"

#include <algorithm>
#include <numeric>
#include <span>
#include <utility>

namespace pansurv {
namespace {

/// The dataset `name` of all the jobs, joined along an axis.
Dataset joined_along(std::size_t axis, const std::vector<Archive>& jobs, const std::string& name) {
  Dataset whole = jobs.front().dataset(name);
  const Index rows =
      std::accumulate(whole.shape.begin(), whole.shape.begin() + axis, Index{1}, std::multiplies());
  std::visit(
      [&]<class T>(std::vector<T>& values) {
        std::vector<std::span<const T>> parts;
        std::size_t size = 0;
        whole.shape[axis] = 0;
        for (const Archive& job : jobs) {
          if (!job.has(name)) continue;
          size += parts.emplace_back(job.get<T>(name)).size();
          whole.shape[axis] += job.dataset(name).shape[axis];
        }
        values.clear();
        values.reserve(size);
        for (Index row = 0; row < rows; ++row) {
          for (const std::span<const T> part : parts) {
            const Index width = std::ssize(part) / rows;
            values.insert(values.end(), part.begin() + row * width, part.begin() + (row + 1) * width);
          }
        }
      },
      whole.values);
  return whole;
}

/// Spreads the axis before the last, which is that of the terms.
template <class T>
void widen_dataset(Archive& result, const std::string& name, const std::vector<Index>& terms, Index count,
                   T fill) {
  if (!result.has(name)) return;
  Shape shape = result.dataset(name).shape;
  const std::vector<T>& narrow = result.get<T>(name);
  const Index outcomes = shape.back();
  const Index given = std::exchange(shape[shape.size() - 2], count);
  const Index layers = std::ssize(narrow) / (given * outcomes);
  std::vector<T> wide(layers * count * outcomes, fill);
  for (Index layer = 0; layer < layers; ++layer) {
    for (Index t = 0; t < std::ssize(terms); ++t) {
      std::copy_n(narrow.begin() + (layer * given + t) * outcomes, outcomes,
                  wide.begin() + (layer * count + terms[t]) * outcomes);
    }
  }
  result.put(name, std::move(wide), shape);
}

/// One outcome's matrix among all `count` terms. With many of those it would be nearly empty, and is removed.
void widen_covariance(Archive& result, const std::vector<Index>& terms, Index count) {
  constexpr Index most_terms = 100;
  if (!result.has("covariance")) return;
  if (count > most_terms) {
    const Archive all = std::exchange(result, {});
    for (const auto& [name, dataset] : all.datasets()) {
      if (name != "covariance") result.put(name, dataset);
    }
    return;
  }
  const std::vector<double>& narrow = result.get<double>("covariance");
  std::vector<double> wide(count * count, not_a_number);
  for (std::size_t cell = 0; cell < terms.size() * terms.size(); ++cell)
    wide[terms[cell / terms.size()] * count + terms[cell % terms.size()]] = narrow[cell];
  result.put("covariance", std::move(wide), {1, count, count});
}

}  // namespace

TrainingSummary::TrainingSummary(const Archive& stored)
    : at_risk(stored.get<Index>("at_risk")),
      events(stored.get<Index>("events")),
      person_years(stored.get<double>("person_years")),
      min_cases(stored.scalar<int>("min_cases")),
      participants(stored.scalar<Index>("participants")),
      validation_participants(stored.scalar<Index>("validation_participants")),
      ranks(stored.scalar<int>("ranks")) {}

Archive TrainingSummary::archive() const {
  Archive stored;
  stored.put("at_risk", at_risk);
  stored.put("events", events);
  stored.put("person_years", person_years);
  stored.put_scalar("min_cases", min_cases);
  stored.put_scalar("participants", participants);
  stored.put_scalar("validation_participants", validation_participants);
  stored.put_scalar("ranks", ranks);
  return stored;
}

TrialVerdict::TrialVerdict(const Archive& stored)
    : c_index(stored.get<double>("c_index")),
      validation_events(stored.get<Index>("validation_events")),
      failures(stored.get<std::string>("failures")),
      participants(stored.scalar<Index>("participants")) {}

Archive TrialVerdict::archive() const {
  Archive stored;
  stored.put("c_index", c_index);
  stored.put("validation_events", validation_events);
  stored.put("failures", failures);
  stored.put_scalar("participants", participants);
  return stored;
}

FitResult FitResult::of_jobs(std::vector<Archive> jobs) {
  if (jobs.size() == 1) return FitResult(std::move(jobs.front()));
  Archive whole;
  whole.insert("preprocessing", jobs.front().take("preprocessing"));
  for (const auto& [name, first] : jobs.front().datasets()) {
    // Outcomes with terms of their own can differ in whether they have too many for this.
    const auto lacks_it = [](const Archive& job) { return !job.has("path/coefficients"); };
    if (name == "path/coefficients" && std::ranges::any_of(jobs, lacks_it)) continue;
    // A covariance is the one dataset whose outcomes come first.
    whole.put(name, first.shape.empty()
                        ? first
                        : joined_along(name == "covariance" ? 0 : first.shape.size() - 1, jobs, name));
  }
  return FitResult(std::move(whole));
}

void FitResult::widen_to_all_terms(const std::vector<Index>& terms, Index count, Index outcome) {
  const Index given = datasets_.dataset("coefficients").shape.at(0);
  const Index outcomes = datasets_.dataset("coefficients").shape.at(1);
  for (const char* name :
       {"coefficients", "standard_errors", "schoenfeld/chi_squared", "path/coefficients", "path/entry",
        "selection/p", "selection/rank", "tests/p", "tests/standard_errors", "tests/degrees",
        "tests/exposed_events", "tests/joint_chi_squared", "tests/joint_degrees", "tests/joint_p"})
    widen_dataset(datasets_, name, terms, count, not_a_number);
  for (const char* name : {"schoenfeld/curves/log_ratio", "schoenfeld/curves/error"})
    widen_dataset(datasets_, name, terms, count, static_cast<float>(not_a_number));
  widen_covariance(datasets_, terms, count);
  widen_dataset(datasets_, "state/weights", terms, count, terms.empty() ? not_a_number : 0.0);
  widen_dataset(datasets_, "selected", terms, count, std::uint8_t{0});
  if (!datasets_.has("uses"))
    datasets_.put("uses", std::vector<std::uint8_t>(given * outcomes, 1), {given, outcomes});
  widen_dataset(datasets_, "uses", terms, count, std::uint8_t{0});
  if (!datasets_.has("notes/term")) return;
  const FitNotes narrow = notes();
  FitNotes wide;
  for (const FitNote& note : narrow.list()) {
    if (terms.empty()) {
      wide.add(outcome, FitNotes::all, NoteKind::not_fitted, "no feature was selected for this outcome");
    } else {
      wide.add(outcome, note.term == FitNotes::all ? note.term : terms[note.term], note.kind, note.cause);
    }
  }
  wide.store_in(datasets_);
}

Archive FitResult::take_for_scoring() {
  Archive parts;
  parts.insert("state", take_state());
  parts.insert("preprocessing", take_preprocessing());
  return parts;
}

std::vector<std::string> columns_behind_terms(const Archive& preprocessing) {
  const auto& names =
      preprocessing.get<std::string>(preprocessing.has("derived/name") ? "derived/name" : "columns/name");
  std::vector<std::string> columns;
  for (const int column : preprocessing.get<int>("terms/column"))
    columns.push_back(column < std::ssize(names) ? names[column] : "");
  return columns;
}

std::vector<std::string> models_feeding(const Archive& preprocessing) {
  return preprocessing.has("inputs/model") ? preprocessing.get<std::string>("inputs/model")
                                           : std::vector<std::string>();
}

}  // namespace pansurv
