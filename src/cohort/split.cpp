#include "cohort/split.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <unordered_map>
#include <utility>

#include "core/random.hpp"
#include "core/text.hpp"

namespace pansurv {
namespace {

/// A column for everyone as level numbers, whether it is stored as categories or as numbers.
struct Categories {
  Categories(const Communicator& comm, const Cohort& cohort, const std::string& name,
             const std::string& where) {
    const Index column = cohort.outline().column_named(name, where);
    values = cohort.whole_column(comm, column);
    levels = cohort.columns()[column].levels;
    if (cohort.columns()[column].categorical) return;
    std::map<double, double> numbers;
    for (double& value : values) {
      if (std::isnan(value)) continue;
      const auto [level, is_new] = numbers.emplace(value, levels.size());
      if (is_new) levels.push_back(fmt::format("{}", value));
      value = level->second;
    }
  }

  void require_complete(const std::string& where) const {
    if (const Index missing = std::ranges::count_if(values, [](double v) { return std::isnan(v); });
        missing > 0) {
      bad_input(
          "{}: {} participants have no value in this column; fill it in, or leave them out with "
          "participants.where",
          where, missing);
    }
  }

  std::vector<std::string> levels;
  std::vector<double> values;
};

Rows my_rows(const Communicator& comm, const Cohort& cohort) {
  const Range mine = comm.share(cohort.people());
  Rows rows = places_in(mine);
  return rows;
}

/// For everyone, the place of their rarest incident outcome when outcomes are listed from rare to common.
std::vector<int> rarest_events(const Communicator& comm, const Cohort& cohort) {
  std::vector<Index> outcomes = places_in({0, std::ssize(cohort.outcomes())});
  std::vector<int> rarest;
  comm.agree([&] {
    const auto events = cohort.file().read<Index>("outcomes/events");
    std::ranges::stable_sort(outcomes, {}, [&](Index k) { return events[k]; });
    const FollowUp follow_up = cohort.follow_up(my_rows(comm, cohort), outcomes);
    rarest.resize(follow_up.people(), static_cast<int>(outcomes.size()));
    for (Index i = 0; i < follow_up.people(); ++i) {
      for (const Record& record : follow_up.records_of(i)) {
        if (record.status == Status::event) rarest[i] = std::min(rarest[i], record.outcome);
      }
    }
  });
  return comm.gather_all(rarest);
}

}  // namespace

void SplitOptions::declare(Keys& keys) {
  keys.add("fractions", fractions,
           "The shares of training, validation and test participants, drawn by id and seed.")
      .at_least(0)
      .at_most(1);
  keys.add("column", column, "In place of `fractions`: a column with the values train, validation and test.");
  keys.add("folds", folds, "In place of `fractions`: the number of folds for cross-validation.")
      .at_least(2)
      .at_most(1000);
  keys.add("centre", centre,
           "A column of centres, each of which is held out in turn unless `test_centres` is set.");
  keys.add("test_centres", test_centres,
           "The centres that form the test set. The others are split by the first two `fractions`.");
  keys.add("cluster", cluster, "A column, such as a family id, whose members stay in one set or fold.");
}

void SplitOptions::check(const Section& section) const {
  std::vector<std::string> ways;
  if (section.find("fractions") != nullptr && fractions != SplitOptions().fractions && test_centres.empty()) {
    ways.emplace_back("fractions");
  }
  if (!column.empty()) ways.emplace_back("column");
  if (folds) ways.emplace_back("folds");
  if (!centre.empty()) ways.emplace_back("centre");
  if (ways.size() > 1)
    bad_input("{}: the split is already set by '{}'; keep one", section.where(ways[1]), ways[0]);
  if (!test_centres.empty() && centre.empty()) {
    bad_input("{}: set split.centre to the column that holds them", section.where("test_centres"));
  }
  if (fractions.size() != 3 || std::abs(std::reduce(fractions.begin(), fractions.end()) - 1) > 1e-6 ||
      fractions[0] == 0) {
    bad_input("{}: give three shares (train, validation, test) that add up to 1, the first above 0",
              section.where("fractions"));
  }
}

Split::Split(const Communicator& comm, const Cohort& cohort, const Section& section, std::uint64_t seed)
    : seed_(seed), sets_(cohort.people(), Set::train) {
  const auto options = read_options<SplitOptions>(section);
  comm.agree([&] {
    for (const std::string& id : cohort.ids(my_rows(comm, cohort)))
      keys_.push_back(checksum(id.data(), id.size()));
  });
  keys_ = comm.gather_all(keys_);
  if (!options.cluster.empty()) {
    const Categories clusters(comm, cohort, options.cluster, section.where("cluster"));
    for (Index row = 0; row < cohort.people(); ++row) {
      if (std::isnan(clusters.values[row])) continue;
      const std::string& name = clusters.levels[static_cast<std::size_t>(clusters.values[row])];
      keys_[row] = checksum(name.data(), name.size(), 1);
    }
  }

  if (!options.column.empty()) {
    const Categories sets(comm, cohort, options.column, section.where("column"));
    sets.require_complete(section.where("column"));
    read_sets(sets.levels, sets.values, section.where("column"));
  } else if (!options.centre.empty()) {
    hold_out_centres(comm, cohort, section, options);
  } else if (options.folds) {
    folds_ = *options.folds;
    deal_folds(comm, cohort);
  } else {
    draw_sets(comm, options.fractions);
  }

  if (options.cluster.empty()) return;
  std::unordered_map<std::uint64_t, std::pair<Set, int>> place_of;
  for (Index row = 0; row < cohort.people(); ++row) {
    const std::pair place{sets_[row], fold_of(row)};
    if (place_of.emplace(keys_[row], place).first->second != place) {
      bad_input(
          "{}: the cluster of participant '{}' lies in two of the sets or centres that the split is given; "
          "remove this key, or keep each cluster together",
          section.where("cluster"), cohort.ids({&row, 1})[0]);
    }
  }
}

Split Split::external(const Communicator& comm, const Cohort& cohort, const Section& section,
                      std::uint64_t seed) {
  Split split(comm, cohort, section, seed);
  split.external_ = true;
  std::ranges::fill(split.sets_, Set::test);
  return split;
}

void Split::draw_sets(const Communicator& comm, std::vector<double> fractions) {
  std::partial_sum(fractions.begin(), fractions.end(), fractions.begin());
  const Range mine = comm.share(std::ssize(sets_));
  for (Index row = mine.begin; row < mine.end; ++row) {
    const double draw = Random(seed_, Purpose::split, keys_[row]).uniform() * fractions[2];
    if (draw >= fractions[0]) sets_[row] = draw < fractions[1] ? Set::validation : Set::test;
  }
  comm.gather_in_place(sets_.data(), sizeof(Set), comm.shares(std::ssize(sets_)));
}

void Split::read_sets(const std::vector<std::string>& levels, const std::vector<double>& values,
                      const std::string& where) {
  const std::map<std::string, Set> names{{"train", Set::train},           {"training", Set::train},
                                         {"validation", Set::validation}, {"valid", Set::validation},
                                         {"val", Set::validation},        {"test", Set::test}};
  std::vector<Set> set_of;
  for (const std::string& level : levels) {
    const auto found = names.find(lower_case(level));
    if (found == names.end())
      bad_input("{}: the column holds '{}'; use train, validation and test", where, level);
    set_of.push_back(found->second);
  }
  std::ranges::transform(values, sets_.begin(),
                         [&](double level) { return set_of[static_cast<std::size_t>(level)]; });
}

void Split::hold_out_centres(const Communicator& comm, const Cohort& cohort, const Section& section,
                             const SplitOptions& options) {
  const Categories centres(comm, cohort, options.centre, section.where("centre"));
  centres.require_complete(section.where("centre"));
  if (options.test_centres.empty()) {
    folds_ = static_cast<int>(centres.levels.size());
    if (folds_ < 2 || folds_ > 1000) {
      bad_input("{}: leaving out each centre needs 2 to 1000 centres, not {}", section.where("centre"),
                folds_);
    }
    fold_.assign(centres.values.begin(), centres.values.end());
    return;
  }
  draw_sets(comm, {options.fractions[0], options.fractions[1], 0});
  for (const std::string& name : options.test_centres) {
    const auto found = std::ranges::find(centres.levels, lower_case(name), lower_case);
    if (found == centres.levels.end()) {
      bad_input("{}: nobody is in centre '{}'; {}", section.where("test_centres"), name,
                suggest_nearest(name, centres.levels));
    }
    for (Index row = 0; row < cohort.people(); ++row) {
      if (centres.values[row] == static_cast<double>(found - centres.levels.begin())) sets_[row] = Set::test;
    }
  }
}

/// Lines clusters up by their rarest event, and gives each to the fold that has the fewest such people so
/// far.
void Split::deal_folds(const Communicator& comm, const Cohort& cohort) {
  struct Cluster {
    int rarest;
    Index size;
    std::uint64_t draw;
    int fold;
  };
  const std::vector<int> rarest = rarest_events(comm, cohort);
  std::unordered_map<std::uint64_t, Cluster> clusters(keys_.size());
  std::vector<Cluster*> line;
  for (Index row = 0; row < cohort.people(); ++row) {
    const Cluster first{rarest[row], 0, Random(seed_, Purpose::split, keys_[row]).bits(), 0};
    Cluster& cluster = clusters.emplace(keys_[row], first).first->second;
    cluster.rarest = std::min(cluster.rarest, rarest[row]);
    if (cluster.size++ == 0) line.push_back(&cluster);
  }
  std::ranges::sort(line, {}, [](const Cluster* c) { return std::tuple(c->rarest, -c->size, c->draw); });

  // Per fold: clusters with the present rarest event, and people in all.
  std::vector<std::pair<Index, Index>> loads(folds_);
  int present = -1;
  for (Cluster* cluster : line) {
    if (std::exchange(present, cluster->rarest) != cluster->rarest) {
      for (auto& load : loads) load.first = 0;
    }
    const auto lightest = std::ranges::min_element(loads);
    cluster->fold = static_cast<int>(lightest - loads.begin());
    lightest->first += 1;
    lightest->second += cluster->size;
  }
  for (const std::uint64_t key : keys_) fold_.push_back(clusters[key].fold);
}

Rows Split::rows_in(Set set) const {
  Rows rows;
  for (Index row = 0; row < std::ssize(sets_); ++row) {
    if (sets_[row] == set) rows.push_back(row);
  }
  return rows;
}

Rows Split::training(int fold) const {
  Rows rows = rows_in(Set::train);
  if (fold != no_fold) std::erase_if(rows, [&](Index row) { return fold_[row] == fold; });
  return rows;
}

double Split::inner_draw(Index row) const {
  return Random(seed_, Purpose::inner_split, keys_[row]).uniform();
}

Fingerprint Split::fingerprint() const { return Fingerprint().add(seed_).add(keys_).add(sets_).add(fold_); }

}  // namespace pansurv
