#include "models/trajectory/lives.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "cohort/last_followed.hpp"
#include "core/random.hpp"
#include "core/timing.hpp"

namespace pansurv {
namespace {

/// The places of the sample's rows that are their person's first. A resample may repeat one. Collective.
std::vector<Index> first_rows_of_people(const Communicator& comm, const Rows& rows,
                                        const MovingTerms& terms) {
  Rows persons;
  comm.agree([&] { persons = terms.persons_of(rows); });
  const Rows all_rows = comm.gather_all(rows), all_persons = comm.gather_all(persons);
  std::vector<Index> places;
  for (Index i = 0; i < std::ssize(rows); ++i) {
    if (all_rows[std::ranges::lower_bound(all_persons, persons[i]) - all_persons.begin()] == rows[i])
      places.push_back(i);
  }
  return places;
}

void add_rows_after(const DrawnMoment& moment, int number, const LifeTables& lives,
                    const std::vector<PieceWindow>& pieces, PieceRows& rows) {
  for (int piece = 0; piece < std::ssize(pieces); ++piece) {
    const PieceWindow window = lives.window_of(moment, pieces[piece]);
    if (window.weight == 0) continue;
    rows.rows.push_back({number, piece, static_cast<float>(window.weight)});
    for (int c = 0; c < rows.classes; ++c)
      rows.exposures.push_back(window.exposure_to(lives.exit_of(moment.life, c)));
    const float* const usual = &rows.exposures[rows.exposures.size() - rows.classes];
    lives.for_records(moment.life, [&](const Record& record) {
      const OwnExposure own = window.exposure_of(record);
      if (own.events > 0 || own.exposure != usual[rows.class_of[own.outcome]]) rows.exceptions.push_back(own);
    });
    rows.first_exception.push_back(static_cast<int>(rows.exceptions.size()));
  }
}

}  // namespace

Lives::Lives(const FitJob& job, const Sample& sample, const MovingTerms& terms, Index fewest_slots)
    : comm_(&job.comm), follow_up_(&sample.follow_up), terms_(&terms), seed_(job.seed) {
  // Whole numbers add up to the same on any number of ranks.
  constexpr double ticks_per_day = 1024;
  Rows rows;
  Index ticks = 0;
  for (const Index place : first_rows_of_people(job.comm, sample.rows, terms)) {
    const double days = last_followed(*follow_up_, place);
    if (!(days > follow_up_->entry[place])) continue;
    lives_.push_back({place, days, 0, 0});
    rows.push_back(sample.rows[place]);
    ticks += std::llround(std::ceil(days * ticks_per_day));
    longest_days_ = std::max(longest_days_, days);
  }
  job.comm.agree([&] { people_ = terms.read(job.encoder, rows); });
  longest_days_ = job.comm.max_of(longest_days_);

  constexpr Index moments_wanted = 1 << 16;
  const Index lives = job.comm.sum_of(std::ssize(lives_));
  const Index moments = std::clamp(moments_wanted, fewest_slots * lives, most_slots * lives);
  ticks = job.comm.sum_of(ticks);
  if (lives > 0) slot_days_ = static_cast<double>(ticks) / ticks_per_day / static_cast<double>(moments);
  for (int i = 0; i < std::ssize(lives_); ++i) {
    lives_[i].first_slot = static_cast<int>(slots());
    lives_[i].slots = std::max(1, static_cast<int>(std::lround(lives_[i].days / slot_days_)));
    life_of_slot_.insert(life_of_slot_.end(), lives_[i].slots, i);
  }
  slots_before_ = job.comm.sum_before(slots());
  for (const MovingTerms::Variable& variable : terms.variables())
    is_diagnosis_.push_back(variable.is_event ? 1 : 0);
}

std::vector<std::uint32_t> Lives::fixed_keys(Range slots) const {
  std::vector<std::uint32_t> keys;
  for (Index slot = slots.begin; slot < slots.end; ++slot)
    keys.push_back(static_cast<std::uint32_t>(Random(seed_, Purpose::resample, slots_before_ + slot).bits()));
  return keys;
}

std::vector<int> Lives::classes_of_outcomes() const {
  std::vector<int> classes = follow_up_->exit_class;
  classes.push_back(follow_up_->classes);
  return classes;
}

LifeTables Lives::tables() const {
  return {.lives = lives_,
          .life_of_slot = life_of_slot_,
          .slot_days = slot_days_,
          .start = people_.start,
          .first_dated = people_.records.first,
          .dated = people_.records.records,
          .dated_terms = terms_->dated_terms(),
          .is_diagnosis = is_diagnosis_,
          .classes = follow_up_->classes,
          .death_outcome = static_cast<int>(follow_up_->outcomes()),
          .entry = follow_up_->entry,
          .exit = follow_up_->exit,
          .death = follow_up_->death,
          .first_record = follow_up_->first_record,
          .records = follow_up_->records};
}

void Lives::draw(const Draw& draw, const Pieces& pieces, MomentBatch& batch) const {
  const Timed timed(Activity::preprocessing);
  batch.dated.clear();
  batch.undated.resize(std::ssize(draw.slots), people_.undated.cols());
  PieceRows& rows = batch.followed;
  rows.class_of = classes_of_outcomes();
  rows.classes = follow_up_->classes + 1;
  rows.rows.clear();
  rows.exposures.clear();
  rows.exceptions.clear();
  rows.first_exception.resize(1);
  // A batch's people lie far apart in memory.
  for (const int slot : draw.slots) {
    const Index number = life_of_slot_[slot];
    const auto dated = people_.records.of(number);
    const auto outcomes = follow_up_->records_of(lives_[number].place);
    prefetch(dated.data(), static_cast<Index>(dated.size_bytes()));
    prefetch(outcomes.data(), static_cast<Index>(outcomes.size_bytes()));
  }
  const LifeTables lives = tables();
  const std::vector<PieceWindow> windows = pieces.windows();
  const Dropout hiding(draw.hidden_share);
  for (int m = 0; m < std::ssize(draw.slots); ++m) {
    const DrawnMoment moment = lives.draw(draw.slots[m], draw.keys[m], draw.weight);
    terms_->undated_as_of(people_, moment.life, people_.start[moment.life] + moment.day,
                          batch.undated.data() + m * batch.undated.cols());
    for (std::span<const DatedRecord> left = lives.dated_of(moment.life); !left.empty();) {
      lives.take_variable(moment, hiding, left, [&](int input, float value) {
        batch.dated.values.push_back({input, value});
      });
    }
    batch.dated.end_row();
    add_rows_after(moment, m, lives, windows, rows);
  }
}

Lives::Events Lives::events(const Pieces& pieces) const {
  Events found{Eigen::ArrayXd::Zero(outcomes()), Eigen::ArrayXd::Zero(outcomes()),
               Matrix<double>::Zero(pieces.count(), outcomes())};
  const FollowUp& follow_up = *follow_up_;
  const Index death = outcomes() - 1;
  Eigen::ArrayXd of_class = Eigen::ArrayXd::Zero(follow_up.classes);
  for (const FollowedLife& life : lives_) {
    const double entry = follow_up.entry[life.place];
    const auto years_to = [&](double exit) { return exit > entry ? (exit - entry) / days_per_year : 0; };
    const auto add_event = [&](Index outcome, double day) {
      if (!(day > entry && day <= life.days)) return;
      ++found.count[outcome];
      for (Index p = 0; p < pieces.count(); ++p)
        found.years_in_sight(p, outcome) += pieces.overlap(p, 0, day / days_per_year);
    };
    for (int c = 0; c < follow_up.classes; ++c)
      of_class[c] += years_to(follow_up.exit[life.place * follow_up.classes + c]);
    for (const Record& record : follow_up.records_of(life.place)) {
      found.years[record.outcome] +=
          years_to(record.time) - years_to(follow_up.usual_exit(life.place, record.outcome));
      if (record.status == Status::event) add_event(record.outcome, record.time);
    }
    found.years[death] += years_to(life.days);
    add_event(death, follow_up.death[life.place]);
  }
  for (Index k = 0; k < death; ++k) found.years[k] += of_class[follow_up.exit_class[k]];
  comm_->sum(found.count.data(), outcomes());
  comm_->sum(found.years.data(), outcomes());
  comm_->sum(found.years_in_sight.data(), found.years_in_sight.size());
  return found;
}

std::vector<Index> Lives::people_with_variables() const {
  std::vector<Index> people(terms_->variables().size());
  for (Index i = 0; i < std::ssize(lives_); ++i) {
    int previous = -1;
    for (const DatedRecord& record : people_.records.of(i)) {
      if (record.day > people_.start[i] + lives_[i].days) continue;
      if (std::exchange(previous, record.variable) != record.variable) ++people[record.variable];
    }
  }
  comm_->sum(people);
  return people;
}

std::vector<std::uint8_t> Lives::sexes() const {
  const FollowUp& follow_up = *follow_up_;
  std::vector<int> of_class(2 * Index{follow_up.classes}), of_outcome(2 * follow_up.outcomes());
  for (const FollowedLife& life : lives_) {
    if (std::isnan(follow_up.male[life.place])) continue;
    const Index sex = follow_up.male[life.place] == 1 ? 1 : 0;
    for (Index c = 0; c < follow_up.classes; ++c) {
      if (follow_up.exit[life.place * follow_up.classes + c] > 0) of_class[2 * c + sex] = 1;
    }
    for (const Record& record : follow_up.records_of(life.place)) {
      if (record.time > 0) of_outcome[2 * Index{record.outcome} + sex] = 1;
    }
  }
  for (Index cell = 0; cell < std::ssize(of_outcome); ++cell)
    of_outcome[cell] |= of_class[2 * Index{follow_up.exit_class[cell / 2]} + cell % 2];
  comm_->max(of_outcome.data(), std::ssize(of_outcome));
  return {of_outcome.begin(), of_outcome.end()};
}

// Outcomes and features may come from different code lists, so the training people's days are compared.
std::vector<int> Lives::diagnoses_of_outcomes() const {
  struct Coincidence {
    int outcome, variable;
    Index people;
  };
  std::map<std::pair<int, int>, Index> together;
  std::vector<Index> first_records(terms_->variables().size()), onsets(follow_up_->outcomes());
  for (Index i = 0; i < std::ssize(lives_); ++i) {
    const std::span<const Record> outcomes = follow_up_->records_of(lives_[i].place);
    for (const Record& record : outcomes) onsets[record.outcome] += record.status == Status::event ? 1 : 0;
    int previous = -1;
    for (const DatedRecord& dated : people_.records.of(i)) {
      const double day = dated.day - people_.start[i];
      if (std::exchange(previous, dated.variable) == dated.variable ||
          !terms_->variables()[dated.variable].is_event || day <= follow_up_->entry[lives_[i].place])
        continue;
      ++first_records[dated.variable];
      for (const Record& record : outcomes) {
        if (record.status == Status::event && std::abs(record.time - day) < 1e-6)
          ++together[{record.outcome, dated.variable}];
      }
    }
  }
  comm_->sum(first_records);
  comm_->sum(onsets);
  std::vector<Coincidence> mine;
  for (const auto& [pair, people] : std::exchange(together, {}))
    mine.push_back({pair.first, pair.second, people});
  for (const Coincidence& some : comm_->gather_all(mine))
    together[{some.outcome, some.variable}] += some.people;

  std::vector<int> diagnoses(onsets.size(), -1);
  std::vector<Index> most(onsets.size());
  for (const auto& [pair, people] : together) {
    const auto [outcome, variable] = pair;
    // The diagnosis must usually bring the outcome on, and must account for a fair share of its onsets.
    if (people <= most[outcome] || 2 * people < first_records[variable] || 10 * people < onsets[outcome])
      continue;
    most[outcome] = people;
    diagnoses[outcome] = variable;
  }
  return diagnoses;
}

}  // namespace pansurv
