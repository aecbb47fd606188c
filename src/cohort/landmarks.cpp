#include "cohort/landmarks.hpp"

#include <algorithm>
#include <cmath>

#include "cohort/episode_follow_up.hpp"
#include "cohort/last_followed.hpp"

namespace pansurv {
namespace {

void add_row_from(const FollowUp& people, Index person, double start, double age, FollowUp& rows) {
  rows.entry.push_back(std::max(0.0, people.entry[person] - start));
  for (int c = 0; c < people.classes; ++c)
    rows.exit.push_back(people.exit[person * people.classes + c] - start);
  rows.age.push_back(age);
  rows.male.push_back(people.male[person]);
  rows.death.push_back(people.death[person] - start);
  for (const Record& record : people.records_of(person)) {
    const bool has_had_it = record.status == Status::event && record.time <= start;
    rows.records.push_back(has_had_it ? Record{record.outcome, Status::prevalent, not_a_number}
                                      : Record{record.outcome, record.status, record.time - start});
  }
  rows.first_record.push_back(std::ssize(rows.records));
}

}  // namespace

void LandmarkOptions::declare(Keys& keys) {
  keys.add("years", years,
           "The years after baseline at which people are scored, each from their record so far.")
      .at_least(0)
      .at_most(150);
  keys.add("ages", ages,
           "In place of `years`: the ages at which people are scored, but never before their baseline.")
      .at_least(0)
      .at_most(150);
}

LandmarkOptions LandmarkOptions::read(const Section& section) {
  constexpr std::size_t most_landmarks = 50;
  auto options = read_options<LandmarkOptions>(section);
  if (options.years.empty() == options.ages.empty())
    bad_input("{}: give either `years` or `ages` in [landmarks]", section.place);
  std::vector<double>& values = options.ages.empty() ? options.years : options.ages;
  const std::string where = section.where(options.ages.empty() ? "years" : "ages");
  if (values.size() > most_landmarks) bad_input("{}: give at most {} landmarks", where, most_landmarks);
  std::ranges::sort(values);
  if (const auto twice = std::ranges::adjacent_find(values); twice != values.end())
    bad_input("{}: {} is there twice; give each landmark once", where, *twice);
  return options;
}

LandmarkRows::LandmarkRows(const FollowUp& people, const LandmarkOptions& options, bool needs_follow_up) {
  follow_up.classes = people.classes;
  follow_up.exit_class = people.exit_class;
  const bool at_ages = !options.ages.empty();
  for (Index person = 0; person < people.people(); ++person) {
    const double last = last_followed(people, person), age = people.age[person];
    for (const double value : options.values()) {
      const double days = (at_ages ? value - age : value) * days_per_year;
      // An unknown age makes `days` NaN, and someone who has not died has a NaN day of death.
      if (!(days >= 0) || people.death[person] <= days || (needs_follow_up && !(last > days))) continue;
      start.push_back(days);
      landmark.push_back(value);
      add_row_from(people, person, days, at_ages ? value : age + value, follow_up);
    }
    first.push_back(size());
  }
}

}  // namespace pansurv
