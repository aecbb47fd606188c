#include "commands/init/follow_up_guess.hpp"

#include <algorithm>
#include <set>

#include "core/text.hpp"
#include "import/import_plan.hpp"

namespace pansurv {
namespace {

using ColumnKind = ColumnProfile::Kind;

constexpr const char* death_words = "*death* died dead dod dth deceased mort* vital alive";
constexpr const char* status_words =
    "*status* *stat *event* cens* delta outcome e d fail* recur* relaps* progress* incident observed";
constexpr const char* time_words =
    "*time* day days month months year years yrs weeks duration followup follow fu surv* t tte *stop exit os "
    "pfs "
    "dfs rfs";
constexpr const char* past_words =
    "prev* prior* hist* baseline base bl since before ago family fam mother father sibling *smok* pack* edu* "
    "school* age birth* per sleep* protime prothrombin";
constexpr const char* future_words =
    "cause causes follow* fu futime last final exit end after post* later subsequent future discharge* lost "
    "readm* survived survival";

bool is_flag(const ColumnProfile& column) {
  // Registries code a status with any digit.
  const double most = column.is_called("status") ? 9 : 4;
  return column.distinct <= 4 && column.kind != ColumnKind::date && column.kind != ColumnKind::empty &&
         (column.kind == ColumnKind::text || (column.lowest >= 0 && column.highest <= most));
}

bool is_status(const ColumnProfile& column) {
  const bool of_something_else =
      column.is_called(past_words) ||
      column.is_called("marital employ* *menopaus* er pr her ecog performance prostat*");
  return is_flag(column) && !of_something_else &&
         (column.is_called(status_words) || column.is_called(death_words));
}

bool is_uneventful(const std::string& level) {
  return matches_any({"cens*", "alive", "living", "no*", "lost*", "withdr*", "unknown", "*free"}, level);
}

/// The value that most likely means that the event happened.
double event_value_of(const ColumnProfile& column) {
  const bool reversed = column.is_called("alive censored");
  if (column.kind == ColumnKind::number) return reversed ? column.lowest : std::max(column.highest, 1.0);
  for (const std::string& word :
       split_words(reversed ? "no n false" : "*dea*d* *death* died yes y true t *event*")) {
    for (std::size_t k = 0; k < column.levels.size(); ++k) {
      if (matches_pattern(word, column.levels[k]) && !matches_pattern("no*event*", column.levels[k]))
        return static_cast<double>(k);
    }
  }
  const Index first = std::ranges::find_if_not(column.levels, is_uneventful) - column.levels.begin();
  return static_cast<double>(std::min(first, std::ssize(column.levels) - 1));
}

/// What is left of a name without the words for time, as `strk` of TIMESTRK.
std::string subject_of(const ColumnProfile& column) {
  std::string subject;
  for (const std::string& word : column.words) {
    if (!is_among(word, split_words("t to tte day days months years yrs date of status event")))
      subject += word;
  }
  if (const std::size_t at = subject.find("time"); at != std::string::npos) subject.erase(at, 4);
  return subject;
}

bool abbreviates(const std::string& letters, const std::string& word) {
  std::size_t found = 0;
  for (const char c : word) found += found < letters.size() && letters[found] == c ? 1 : 0;
  return !letters.empty() && found == letters.size();
}

/// How well an event column fits a time column; 2 is enough.
double fit_of_pair(const OutcomeGuess& pair, const ColumnProfile& longest) {
  const ColumnProfile& time = *pair.time;
  const ColumnProfile& event = *pair.event;
  if (event.is_called(past_words) || event.values.size() != time.values.size()) return 0;
  // An event that is not death comes before the end of follow-up, and its absence does not.
  std::vector<double> is_early;
  for (std::size_t i = 0; i < time.values.size() && time.values.size() == longest.values.size(); ++i)
    is_early.push_back(time.values[i] < longest.values[i] ? 1 : 0);
  const double tie = correlation_of(is_early, pair.cases());
  const std::string subject = subject_of(time);
  const std::string name = subject_of(event);
  const bool same_subject =
      !name.empty() && (subject == name || (name.size() >= 3 && subject.ends_with(name)));
  if (!is_status(event) && !same_subject && tie < 0.7) return 0;
  const bool ends_follow_up = &time == &longest && event.is_called(death_words);
  return 2 + (same_subject ? 4 : 0) + (abbreviates(subject, name) ? 1 : 0) + (ends_follow_up ? 1 : 0) +
         (abbreviates(subject, name) && subject[0] == name[0] ? 1 : 0) + 4 * std::max(tie, 0.0) +
         (std::abs(&time - &event) == 1 ? 0.5 : 0) + (time.is_called("*time* follow* fu surv*") ? 0.25 : 0);
}

const ColumnProfile* longest_of(const ProfiledColumns& times) {
  return times.empty() ? nullptr : std::ranges::max(times, {}, &ColumnProfile::mean);
}

/// Gives each time the event that fits it best, the surest pairs first.
std::vector<OutcomeGuess> pair_times_with_events(const ProfiledColumns& times,
                                                 const ProfiledColumns& columns) {
  std::vector<std::pair<double, OutcomeGuess>> candidates;
  for (const ColumnProfile* time : times) {
    for (const ColumnProfile* event : columns) {
      if (!is_flag(*event) || event == time || event->distinct < 2) continue;
      const OutcomeGuess pair{time, event, event_value_of(*event)};
      const double fit = fit_of_pair(pair, *longest_of(times));
      if (fit >= 2) candidates.emplace_back(fit + (time == longest_of(times) ? 0.1 : 0), pair);
    }
  }
  std::ranges::stable_sort(candidates, {}, [](const auto& entry) { return -entry.first; });
  std::vector<OutcomeGuess> pairs;
  for (const auto& entry : candidates) {
    const OutcomeGuess& pair = entry.second;
    if (std::ranges::none_of(pairs,
                             [&](const auto& p) { return p.time == pair.time || p.event == pair.event; }))
      pairs.push_back(pair);
  }
  std::ranges::sort(pairs, {}, &OutcomeGuess::time);
  return pairs;
}

/// By its name, or else the largest unit in which nobody's follow-up would be too long.
std::string unit_of(const ColumnProfile& time, const ColumnProfile* age) {
  if (time.is_called("*day*")) return "days";
  if (time.is_called("*month* mo mos")) return "months";
  if (time.is_called("*year* yr yrs")) return "years";
  const auto is_possible = [&](double per_year) {
    for (std::size_t i = 0; age != nullptr && i < std::min(age->values.size(), time.values.size()); ++i) {
      if (age->values[i] + time.values[i] / per_year > 112) return false;
    }
    return time.highest / per_year < 45;
  };
  return is_possible(1) ? "years" : is_possible(12) ? "months" : "days";
}

/// A time that only some people have, and always within their follow-up.
bool is_time_of_first_event(const ColumnProfile& time, const ColumnProfile& end) {
  if (10 * time.missing < std::ssize(time.values) || time.lowest < 0 ||
      time.values.size() != end.values.size() || !time.is_called("*time* day days tte"))
    return false;
  return std::ranges::equal(time.values, end.values, [](double t, double last) { return !(t > last); });
}

/// Where a column says how follow-up ended, in words or in numbers beside a 0 for censoring, each other
/// ending is an outcome too.
std::vector<OutcomeGuess> other_endings(const OutcomeGuess& outcome) {
  std::vector<OutcomeGuess> others;
  if (outcome.event == nullptr || outcome.event->distinct <= 2) return others;
  if (outcome.event->kind == ColumnKind::number && outcome.event->lowest == 0 && outcome.event_value > 0) {
    std::set<double> codes;
    std::ranges::copy_if(outcome.event->values, std::inserter(codes, codes.end()),
                         [&](double code) { return code > 0 && code != outcome.event_value; });
    for (const double code : codes) others.push_back({outcome.time, outcome.event, code});
  }
  for (std::size_t k = 0; k < outcome.event->levels.size(); ++k) {
    const auto value = static_cast<double>(k);
    const std::string& level = outcome.event->levels[k];
    if (!is_uneventful(level) && lower_case(level) != lower_case(outcome.event->label(outcome.event_value)))
      others.push_back({outcome.time, outcome.event, value});
  }
  return others;
}

const ColumnProfile* take_first(ProfiledColumns& columns,
                                const std::function<bool(const ColumnProfile&)>& fits) {
  const auto found =
      std::ranges::find_if(columns, [&](const ColumnProfile* column) { return fits(*column); });
  if (found == columns.end()) return nullptr;
  const ColumnProfile* column = *found;
  columns.erase(found);
  return column;
}

}  // namespace

bool is_time_column(const ColumnProfile& column) {
  return column.kind == ColumnKind::date ||
         (column.kind == ColumnKind::number && column.is_called(time_words) &&
          !column.is_called(past_words) && !is_status(column));
}

std::vector<double> OutcomeGuess::cases() const {
  std::vector<double> flags;
  for (const double value : (event != nullptr ? event : time)->values)
    flags.push_back((event != nullptr ? value == event_value : !std::isnan(value)) ? 1 : 0);
  return flags;
}

FollowUpGuess::FollowUpGuess(const ProfiledColumns& columns, const ColumnProfile* age, bool has_diagnoses) {
  ProfiledColumns dates;
  ProfiledColumns times;
  const bool none_named =
      std::ranges::none_of(columns, [](const ColumnProfile* c) { return is_time_column(*c); });
  for (const ColumnProfile* column : columns) {
    const bool is_calendar_year = column->lowest > 1800 && column->highest < 2100;
    // As with `edrel` beside `rel`.
    const auto is_its_event = [&](const ColumnProfile* flag) {
      return flag->distinct == 2 && flag->name.size() >= 3 && column->name.ends_with(flag->name) &&
             column->kind == ColumnKind::number && column->lowest >= 0;
    };
    const bool is_time = none_named ? std::ranges::any_of(columns, is_its_event) : is_time_column(*column);
    if (column->kind == ColumnKind::date) {
      dates.push_back(column);
    } else if (is_time && column->mean > 0 && column->distinct > 4 && !is_calendar_year) {
      times.push_back(column);
    }
  }
  const auto called = [](const char* words) {
    return [words](const ColumnProfile& c) { return c.is_called(words); };
  };
  birth = take_first(dates, called("*birth* dob born"));
  outcomes = pair_times_with_events(times, columns);
  const bool counts_from_baseline = !outcomes.empty() || dates.empty();
  if (counts_from_baseline) {
    birth = nullptr;
    ProfiledColumns paired;
    for (const OutcomeGuess& outcome : outcomes) paired.push_back(outcome.time);
    end = longest_of(paired.empty() ? times : paired);
    if (end != nullptr) unit = unit_of(*end, age);
    for (const ColumnProfile* time : times) {
      if (!paired.empty() && !uses(time) && is_time_of_first_event(*time, *end)) outcomes.push_back({time});
    }
  } else {
    death.time = take_first(dates, called(death_words));
    end = take_first(dates, called("last end* censor* follow* fu exit stop lost"));
    std::ranges::stable_sort(dates, {},
                             [](const ColumnProfile* c) { return std::pair(c->missing > 0, c->mean); });
    baseline = take_first(dates, called("base* enrol* recruit* entry index assess* start incl* random*"));
    if (baseline == nullptr) baseline = take_first(dates, called("*"));
    if (end == nullptr && !dates.empty() && longest_of(dates)->missing == 0)
      end = take_first(dates, [latest = longest_of(dates)](const ColumnProfile& c) { return &c == latest; });
    ProfiledColumns later;
    std::ranges::copy_if(dates, std::back_inserter(later), [&](const ColumnProfile* date) {
      return date->highest > baseline->mean && date->missing > 0 && !date->is_called(past_words);
    });
    for (const ColumnProfile* date : later) outcomes.push_back({date});
    if (end != nullptr && death.time == nullptr)
      std::ranges::move(pair_times_with_events({end}, columns), std::back_inserter(outcomes));
  }
  const auto is_death = [&](const OutcomeGuess& outcome) {
    if (outcome.time != end || outcome.event == nullptr) return false;
    const std::string label = outcome.event->label(outcome.event_value);
    return outcome.event->is_called(death_words) || matches_any({"*dea*d*", "*death*", "died"}, label) ||
           (has_diagnoses && outcome.event->is_called("*status*"));
  };
  if (const auto found = std::ranges::find_if(outcomes, is_death); found != outcomes.end()) {
    death = *found;
    outcomes.erase(found);
  }
  std::vector<OutcomeGuess> found = outcomes;
  found.push_back(death);
  for (const OutcomeGuess& outcome : found)
    std::ranges::move(other_endings(outcome), std::back_inserter(outcomes));
}

bool FollowUpGuess::uses(const ColumnProfile* column) const {
  const auto has_it = [&](const OutcomeGuess& outcome) {
    return outcome.time == column || outcome.event == column;
  };
  return column == baseline || column == birth || column == end || has_it(death) ||
         std::ranges::any_of(outcomes, has_it);
}

bool FollowUpGuess::looks_like_future(const ColumnProfile& column) const {
  const bool is_calendar_year = column.lowest > 1800 && column.highest < 2100;
  const bool is_age_at_event =
      column.is_called("age") && column.is_called("*death* died event exit end last censor*");
  const bool named = column.is_called(future_words) || column.is_called(death_words) ||
                     column.is_called("recur* relaps* progress* incident* outcome* event* censor*");
  if (is_status(column) ||
      (is_time_column(column) && !is_calendar_year && lower_case(column.name) != "year") || is_age_at_event ||
      (named && !column.is_called(past_words) && !column.is_called("*menopaus*")))
    return true;
  std::vector<double> is_missing;
  for (const double value : column.values) is_missing.push_back(std::isnan(value) ? 1 : 0);
  // No measurement at baseline tells this well who has an event, or when.
  const auto gives_away = [&](const OutcomeGuess& outcome) {
    if (outcome.time == nullptr) return false;
    const std::vector<double> cases = outcome.cases();
    return std::abs(correlation_of(is_missing, cases)) > 0.7 ||
           std::abs(correlation_of(column.values, cases)) > 0.85 ||
           (outcome.time->kind == ColumnKind::number && column.kind == ColumnKind::number &&
            correlation_of(column.values, outcome.time->values) > 0.9);
  };
  return gives_away(death) || std::ranges::any_of(outcomes, gives_away);
}

double FollowUpGuess::years() const {
  if (end == nullptr || (baseline != nullptr && baseline->values.size() != end->values.size()))
    return not_a_number;
  const double per_year = unit == "years" ? 1 : unit == "months" ? 12 : days_per_year;
  std::vector<double> lengths;
  for (std::size_t i = 0; i < end->values.size(); ++i) {
    const double length = (end->values[i] - (baseline != nullptr ? baseline->values[i] : 0)) / per_year;
    if (!std::isnan(length)) lengths.push_back(length);
  }
  std::ranges::sort(lengths);
  return lengths.empty() ? not_a_number : lengths[lengths.size() * 3 / 4];
}

}  // namespace pansurv
