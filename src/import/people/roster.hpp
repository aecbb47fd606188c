#pragma once

#include <array>
#include <span>

#include "tables/read/cells.hpp"

namespace pansurv {

/// What is known of one person beside features and diagnoses. Times are days since baseline.
struct Person {
  static constexpr double oldest_age = 125;

  Index offset = 0;     ///< of their row in the first participants' table
  double baseline = 0;  ///< days since 1970, if the study has dates
  double start = 0;     ///< of their first start-stop row, if that is after baseline
  double end = not_a_number;
  double death = not_a_number;  ///< if follow-up ended in death
  double age = not_a_number;
  double male = not_a_number;
  bool death_unknown = false;
  bool unobserved = false;  ///< whether the baseline lies outside their observation periods
  bool died_later = false;  ///< after the records end, so that the death is no event

  /// A whole age may have been rounded down, and a birth known by its year may be half a year out.
  bool is_unborn_on(double day) const { return day < -(age + 1) * days_per_year; }
};

/// One of several rows of a person in the first participants' table. Times are days since baseline.
struct StartStopRow {
  Index offset;
  Index person_offset;  ///< of the row that stands for the person
  double start;
  double stop;
};

/// Numbers by id. Every row of every table is looked up here, in any order, so a short id is kept inside its
/// slot: a look-up then misses the cache once, where a node-based map does so three times.
class IdIndex {
 public:
  /// Null if absent.
  const int* find(std::string_view id) const;
  /// The number of this id, which is `initial` if the id is new. The reference lasts until the next call.
  int& at(std::string_view id, int initial);
  void reserve(std::size_t ids);
  /// Starts to fetch the id's slot, for a look-up that comes soon.
  void prefetch(std::string_view id) const;

 private:
  using ShortId = std::array<char, 12>;  ///< its letters, zeros, and last its length plus one
  struct Slot {
    ShortId id{};
    int number = 0;
  };
  static ShortId shortened(std::string_view id);
  std::size_t first_slot_of(const ShortId& id) const;
  std::size_t slot_of(const ShortId& id) const;

  std::vector<Slot> slots_ = std::vector<Slot>(16);
  std::size_t used_ = 0;
  CellMap<int> long_ids_;
};

/// The people of the cohort, in the order of their table. Every rank holds all of it.
class Roster {
 public:
  static constexpr int nobody = -1;
  static constexpr int left_out = -2;

  Index size() const { return std::ssize(ids_); }
  const std::vector<std::string>& ids() const { return ids_; }
  const Person& operator[](Index person) const { return people_[person]; }
  Person& operator[](Index person) { return people_[person]; }

  /// The row of this id; `left_out` if the study removed that person; `nobody` if it never had them.
  /// 1001.0 and 1e+05 find 1001 and 100000.
  int find(std::string_view id) const;
  /// For an id that `find` gave `nobody`: a message if it is probably a participant's, spelt in another way.
  /// Otherwise nothing, which means that the id is someone else's.
  std::optional<std::string> misspelling(std::string_view id) const;
  /// The row of the person with this offset, or `left_out`.
  int find_offset(Index offset) const;

  /// In the order of their table; empty unless the study has start-stop rows.
  const std::vector<StartStopRow>& start_stop_rows() const { return start_stop_rows_; }
  void set_start_stop_rows(std::vector<StartStopRow> rows);
  /// Null if there is none with this offset.
  const StartStopRow* start_stop_row(Index offset) const;

  /// Takes the people of the first table, whose offsets ascend. Stops at an id that is there already, and
  /// returns its row.
  std::optional<Index> fill(std::vector<std::string> ids, std::span<const Index> offsets);
  /// Notes an id that the participants' table has but the cohort does not.
  void add_left_out(const std::string& id) { rows_.at(id, left_out); }
  /// Removes those for whom `remove` is set, and returns how many.
  Index remove(const std::vector<char>& remove);

 private:
  std::vector<std::string> ids_;
  std::vector<Person> people_;
  IdIndex rows_;
  std::vector<StartStopRow> start_stop_rows_;

  /// The ids that differ from their stems, found when first needed.
  struct Stems {
    CellMap<std::string> ids;
    bool tell_people_apart = false;  ///< whether the cohort has ids such as both 007 and 7
  };
  const Stems& stems() const;
  mutable std::optional<Stems> stems_;
};

}  // namespace pansurv
