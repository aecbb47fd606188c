#include "plan/search_space.hpp"

#include <cmath>
#include <set>
#include <sstream>

#include "core/random.hpp"
#include "core/text.hpp"

namespace pansurv {
namespace {

/// One key of the search: `a | b | c`, or `low .. high`, or `low .. high log`.
class Axis {
 public:
  Axis(Setting setting, bool integers, const std::string& where)
      : setting_(std::move(setting)), integers_(integers) {
    const std::string& text = setting_.value;
    const auto dots = text.find("..");
    if (dots == std::string::npos || text.find('|') != std::string::npos) {
      std::istringstream stream(text + '|');
      for (std::string choice; std::getline(stream, choice, '|');) choices_.emplace_back(trimmed(choice));
      return;
    }
    std::istringstream stream(text.substr(0, dots) + ' ' + text.substr(dots + 2));
    const bool numbers = static_cast<bool>(stream >> low_ >> high_);
    std::string rest;
    std::getline(stream, rest);
    logarithmic_ = trimmed(rest) == "log";
    if (!numbers || low_ >= high_ || (logarithmic_ ? low_ <= 0 : !trimmed(rest).empty())) {
      bad_input("{}: '{}' is not a range; write 'low .. high', or 'low .. high log' with low above 0", where,
                text);
    }
  }

  /// 0 for a range.
  Index choices() const { return std::ssize(choices_); }
  Setting choice(Index which) const { return {setting_.key, choices_[which], setting_.place, setting_.base}; }

  /// The value a fraction of the way along.
  Setting at(double fraction) const {
    if (choices() > 0) return choice(static_cast<Index>(fraction * static_cast<double>(choices())));
    const double high = integers_ ? high_ + 1 : high_;
    const double value =
        logarithmic_ ? low_ * std::pow(high / low_, fraction) : low_ + fraction * (high - low_);
    const std::string text =
        integers_ ? fmt::format("{:.0f}", std::floor(value)) : fmt::format("{:.4g}", value);
    return {setting_.key, text, setting_.place, setting_.base};
  }

 private:
  Setting setting_;
  bool integers_;
  std::vector<std::string> choices_;
  double low_ = 0;
  double high_ = 0;
  bool logarithmic_ = false;
};

/// The value of each axis in one trial.
using TrialSettings = std::vector<Setting>;

std::vector<TrialSettings> grid_of(const std::vector<Axis>& axes, Index points) {
  std::vector<TrialSettings> grid(points, TrialSettings(axes.size()));
  for (Index point = 0; point < points; ++point) {
    Index rest = point;
    for (Index a = std::ssize(axes) - 1; a >= 0; rest /= axes[a--].choices())
      grid[point][a] = axes[a].choice(rest % axes[a].choices());
  }
  return grid;
}

/// Draws trials without repeats. The first ones stay the same when more are asked for.
std::vector<TrialSettings> random_draws(const std::vector<Axis>& axes, Index trials, std::uint64_t seed) {
  std::vector<TrialSettings> drawn;
  std::set<std::string> seen;
  for (Index attempt = 0; std::ssize(drawn) < trials && attempt < 100 * trials; ++attempt) {
    Random random(seed, Purpose::search, attempt);
    TrialSettings trial;
    std::string values;
    for (const Axis& axis : axes) values += trial.emplace_back(axis.at(random.uniform())).value + '|';
    if (seen.insert(values).second) drawn.push_back(std::move(trial));
  }
  return drawn;
}

}  // namespace

void SearchOptions::declare(Keys& keys) {
  keys.add("trials", trials, "The most settings to try, unless `method` is `grid`.")
      .at_least(1)
      .at_most(10000);
  keys.choice(
      "method", method, {"auto", "grid", "random"},
      "`auto` tries the whole grid if it has no more than `trials` points, and otherwise draws at random.");
  keys.add("halving", halving,
           "Drops poor trials early: after each of two short rounds, only one in this many goes on. 1 trains "
           "every trial in full.")
      .at_least(1)
      .at_most(10);
}

SearchSpace::SearchSpace(const Section& section, const ModelSpec& model, std::uint64_t seed) {
  Keys keys;
  options_.declare(keys);
  Section own = section;
  own.settings.clear();
  std::vector<Axis> axes;
  double grid_points = 1;
  for (const Setting& setting : section.settings) {
    if (keys.has(setting.key)) {
      own.set(setting);
      continue;
    }
    const std::string where = section.where(setting.key);
    const std::set<std::string> fixed{
        "type",          "outcomes", "where",       "missing", "min_cases", "replicates",
        "refits",        "requires", "train_where", "steps",   "stacking",  "cross_folds",
        "train_without", "like",     "versus",      "latent",  "views",     "scores"};
    const bool complete_cases = model.data().missing == DataSelection::Missing::drop;
    const bool of_features =
        setting.key == "features" || setting.key == "columns" || setting.key == "exclude";
    if (fixed.contains(setting.key) || (of_features && complete_cases)) {
      bad_input(
          "{}: trials must be judged on the same people and outcomes and give the same outputs, so this key "
          "cannot be searched; "
          "write a model for each value",
          where);
    }
    grid_points *= static_cast<double>(
        axes.emplace_back(setting, model.takes_integers(setting.key, where), where).choices());
    keys_.push_back(setting.key);
    resolved_ += fmt::format("{} = {}\n", setting.key, setting.value);
  }
  keys.read(own);
  resolved_ = keys.resolved() + resolved_;
  if (axes.empty())
    bad_input("{}: [{}] varies nothing; add a line such as 'dropout = 0 | 0.2'", section.place,
              section.title());

  using enum SearchOptions::Method;
  if (options_.method == grid && (grid_points == 0 || grid_points > 10000)) {
    bad_input("{}: a grid needs lists of values, not ranges, and at most 10000 points",
              section.where("method"));
  }
  const bool whole_grid = options_.method == grid ||
                          (options_.method == automatic && grid_points > 0 && grid_points <= options_.trials);
  for (const TrialSettings& trial : whole_grid ? grid_of(axes, static_cast<Index>(grid_points))
                                               : random_draws(axes, options_.trials, seed))
    trials_.push_back(model.with_settings(trial));
}

std::string SearchSpace::describe(Index trial) const {
  std::vector<std::string> settings;
  settings.reserve(keys_.size());
  for (const std::string& key : keys_)
    settings.push_back(key + " = " + trials_[trial].section().find(key)->value);
  return joined(settings, "; ");
}

}  // namespace pansurv
