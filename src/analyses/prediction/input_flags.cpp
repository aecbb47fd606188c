#include "analyses/prediction/input_flags.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "core/text.hpp"
#include "features/split_columns.hpp"
#include "fitting/fitted_model.hpp"
#include "parallel/progress.hpp"

namespace pansurv {
namespace {

std::uint8_t bit_of(InputFlag flag) { return static_cast<std::uint8_t>(1 << static_cast<int>(flag)); }

/// The first few, for a message.
std::string some_of(std::vector<std::string> names) {
  constexpr std::size_t most = 5;
  if (names.size() <= most) return joined(names, ", ");
  const std::size_t more = names.size() - most;
  names.resize(most);
  return fmt::format("{} and {} more", joined(names, ", "), more);
}

}  // namespace

InputFlags::InputFlags(const Workspace& workspace, const std::string& model, const Rows& rows)
    : workspace_(&workspace), model_(model), people_(std::ssize(rows)) {
  const Communicator& world = workspace.world;
  world.agree([&] {
    std::map<std::string, Index> column_named;
    for (Index j = 0; j < std::ssize(workspace.cohort.columns()); ++j)
      column_named.emplace(lower_case(workspace.cohort.columns()[j].name), j);
    add_features_of(model, column_named);
    std::ranges::stable_sort(features_, {}, &Feature::column);
    const auto same_column = [](const Feature& a, const Feature& b) { return a.column == b.column; };
    features_.erase(std::unique(features_.begin(), features_.end(), same_column), features_.end());
    look_at(share_of(world, rows));
  });
  world.sum(flagged_);
  world.sum(observed_);
  world.sum(nonzero_);
  empty_rows_ = world.sum_of(empty_rows_);
  if (workspace.split.is_external()) refuse_unseen_columns();
}

void InputFlags::add_features_of(const std::string& model, const std::map<std::string, Index>& column_named) {
  const FittedModel fitted(workspace_->model_path(model));
  std::map<std::string, std::array<double, 2>> limits;
  if (fitted.has("limits/name")) {
    const Archive stored = fitted.read_archive("limits");
    for (std::size_t j = 0; j < stored.get<std::string>("name").size(); ++j)
      limits[stored.get<std::string>("name")[j]] = {stored.get<double>("low").at(j),
                                                    stored.get<double>("high").at(j)};
  }
  std::set<std::string> histories;
  for (const Section& section : workspace_->study.file.all("features")) {
    if (section.find("events") != nullptr) histories.insert(section.name);
  }
  for (const Column& learnt : fitted.columns()) {
    const auto found = column_named.find(lower_case(learnt.name));
    if (found == column_named.end()) continue;
    const Column& given = workspace_->cohort.columns()[found->second];
    Feature& feature = features_.emplace_back(Feature{.column = found->second});
    feature.always_known = histories.contains(given.group);
    // The history is computed here and has no units to get wrong; a rare diagnosis is no outlier.
    if (const auto ends = limits.find(learnt.name); ends != limits.end() && !feature.always_known) {
      feature.low = ends->second[0];
      feature.high = ends->second[1];
    }
    const std::set<std::string> seen(learnt.levels.begin(), learnt.levels.end());
    for (const std::string& level : given.levels)
      feature.unseen_levels.push_back(!seen.empty() && !seen.contains(level));
  }
  for (const FittedModel::Input& earlier : fitted.inputs()) add_features_of(earlier.name, column_named);
}

void InputFlags::look_at(std::span<const Index> rows) {
  bits_.resize(rows.size());
  flagged_.resize(features_.size());
  observed_.resize(features_.size());
  nonzero_.resize(features_.size());
  std::vector<Index> columns;
  std::vector<bool> is_zero_out_of_range;
  for (const Feature& feature : features_) {
    columns.push_back(feature.column);
    is_zero_out_of_range.push_back(feature.low > 0 || feature.high < 0);
  }
  if (columns.empty()) return;
  const bool can_be_empty = !std::ranges::all_of(features_, &Feature::always_known);
  const SplitColumns split(workspace_->cohort, columns, is_zero_out_of_range);
  const auto is_open = [&](Index j) { return !features_[j].always_known; };
  const Index open_sparse = std::ranges::count_if(split.sparse, is_open);
  for (const Index j : split.sparse) observed_[j] = std::ssize(rows);
  split.read(rows, [&](Range block, const Matrix<double>& values, const SparseCells& nonzeros) {
    for (Index i = 0; i < block.size(); ++i) {
      std::uint8_t& bits = bits_[block.begin + i];
      Index known = open_sparse;
      const auto look = [&](Index j, double value) {
        if (std::isnan(value)) return;
        const Feature& feature = features_[j];
        const bool is_number = feature.unseen_levels.empty();
        ++observed_[j];
        nonzero_[j] += value != 0 ? 1 : 0;
        known += is_open(j) ? 1 : 0;
        if (is_number ? value >= feature.low && value <= feature.high
                      : !feature.unseen_levels[static_cast<std::size_t>(value)])
          return;
        ++flagged_[j];
        bits |= bit_of(is_number ? InputFlag::out_of_range : InputFlag::unseen_level);
      };
      for (Index d = 0; d < values.cols(); ++d) look(split.dense[d], values(i, d));
      for (const auto& [s, value] : nonzeros.row(i)) {
        // This cell was counted as a zero.
        --observed_[split.sparse[s]];
        known -= is_open(split.sparse[s]) ? 1 : 0;
        look(split.sparse[s], value);
      }
      if (known > 0 || !can_be_empty) continue;
      bits |= bit_of(InputFlag::no_values);
      ++empty_rows_;
    }
  });
}

void InputFlags::refuse_unseen_columns() const {
  // Among a few people, one new level may be all that there is.
  constexpr Index few_people = 5;
  for (Index j = 0; j < std::ssize(features_); ++j) {
    const Column& column = column_of(j);
    if (!column.categorical || flagged_[j] < observed_[j] || observed_[j] < few_people) continue;
    bad_input(
        "{}: model {} saw none of the values of column '{}' in training, which here are {}; write them as "
        "they "
        "were written then, or leave the cells empty to have them imputed",
        workspace_->study.file.single("predict").where("models"), model_, column.name,
        some_of(column.levels));
  }
}

Archive InputFlags::counts() const {
  std::vector<std::string> features, flags;
  std::vector<Index> people;
  const auto add = [&](const std::string& feature, InputFlag flag, Index count) {
    if (count == 0) return;
    features.push_back(feature);
    flags.emplace_back(input_flag_names.at(static_cast<std::size_t>(flag)));
    people.push_back(count);
  };
  for (Index j = 0; j < std::ssize(features_); ++j)
    add(column_of(j).name, column_of(j).categorical ? InputFlag::unseen_level : InputFlag::out_of_range,
        flagged_[j]);
  add("", InputFlag::no_values, empty_rows_);
  Archive stored;
  stored.put("names", std::vector<std::string>(input_flag_names.begin(), input_flag_names.end()));
  if (people.empty()) return stored;
  stored.put("counts/feature", features);
  stored.put("counts/flag", flags);
  stored.put("counts/people", people);
  return stored;
}

void InputFlags::warn() const {
  const Communicator& world = workspace_->world;
  std::vector<std::string> far, blank;
  for (Index j = 0; j < std::ssize(features_); ++j) {
    const Column& column = column_of(j);
    if (!column.categorical && flagged_[j] > 0) {
      far.push_back(fmt::format("{} ({} outside {:g} to {:g})", column.name, flagged_[j], features_[j].low,
                                features_[j].high));
    }
    if (observed_[j] == 0 && workspace_->split.is_external()) blank.push_back(column.name);
  }
  if (!far.empty()) {
    say(world,
        "warning: model {}: values lie far outside those of training, so check their units and codes: {}",
        model_, some_of(far));
  }
  if (empty_rows_ > 0) {
    say(world,
        "warning: model {}: {} of {} participants have no values at all, so their predictions are not their "
        "own",
        model_, empty_rows_, people_);
  }
  // A code that the model lacks is passed over, and one that these people lack is 0. So codes of another
  // length or kind would otherwise go unnoticed.
  std::set<std::string> histories;
  for (Index j = 0; j < std::ssize(features_); ++j) {
    if (features_[j].always_known && workspace_->split.is_external()) histories.insert(column_of(j).group);
  }
  for (const std::string& group : histories) {
    Index unknown = std::ranges::count(workspace_->cohort.columns(), group, &Column::group), known = 0;
    for (Index j = 0; j < std::ssize(features_); ++j) {
      unknown -= column_of(j).group == group ? 1 : 0;
      known += column_of(j).group == group && nonzero_[j] > 0 ? 1 : 0;
    }
    if (unknown <= known) continue;
    say(world,
        "warning: model {} knows only {} of the {} codes that these people have in [features.{}]; check that "
        "`code_length` and `as_phecodes` are as in training",
        model_, known, known + unknown, group);
  }
  if (!blank.empty() && empty_rows_ < people_)
    say(world, "warning: model {}: nobody has a value of {}", model_, some_of(blank));
}

}  // namespace pansurv
