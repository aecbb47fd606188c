#include "simulate/population.hpp"

#include <cmath>

namespace pansurv {
namespace {

constexpr Index first_marker = 2;
constexpr double reference_age = 60;
/// Diseases before baseline accrue over this long.
constexpr double history_years = 10;

/// What Random's `occasion` is used for here.
enum Draw : std::uint8_t { of_person, of_effects, of_outcome, of_panel, of_panel_values, of_lives };
/// No one value adds more than this to a pathway, however rare it is.
constexpr double largest_step = 2;

int class_of_own_sex(const FollowUp& follow_up) { return follow_up.male.back() > 0 ? 2 : 1; }

/// Appends a person's exits and death. `dies` may lie after the `end` of the study.
void end_follow_up(double end, double dies, FollowUp& follow_up) {
  for (int c = 0; c < follow_up.classes; ++c)
    follow_up.exit.push_back(c == 0 || c == class_of_own_sex(follow_up) ? std::min(end, dies) : not_a_number);
  follow_up.death.push_back(dies <= end ? dies : not_a_number);
}

Record record_of_onset(int outcome, double day) {
  return day > 0 ? Record{outcome, Status::event, day} : Record{outcome, Status::prevalent, not_a_number};
}

}  // namespace

Population::Population(const SimulationOptions& options, std::uint64_t seed)
    : options_(options), shape_(options), seed_(seed) {
  Random of_markers(seed_, Purpose::simulation, 0, of_effects);
  plant_curves(of_markers, {first_marker, shape_.first_panel_column}, 1);
  for (const Panel& panel : shape_.panels) {
    if (panel.kind == Panel::Kind::markers) continue;
    Random random(seed_, Purpose::simulation, laws_.size(), of_panel);
    const PanelLaw& law =
        *laws_.emplace_back(make_panel_law(panel, options_, std::ssize(shape_.centre.levels), random));
    if (panel.signal == 0) continue;
    if (panel.kind == Panel::Kind::numbers) {
      plant_curves(random, panel.columns, panel.signal);
    } else {
      plant_lines(random, panel, law);
    }
  }
  plant_outcomes();
  if (options_.lives) lives_.emplace(options_, shape_, Random(seed_, Purpose::simulation, 0, of_lives));
}

std::vector<Index> Population::choose_causes(Random& random, Range columns) const {
  std::vector<Index> causes = places_in(columns);
  random.shuffle(causes);
  causes.resize(std::min<std::size_t>(causes.size(), options_.causal));
  return causes;
}

/// Each pathway gains about `signal` in variance, of which `nonlinear` comes from one U shape and one
/// interaction.
void Population::plant_curves(Random& random, Range columns, double signal) {
  const std::vector<Index> causes = choose_causes(random, columns);
  if (causes.empty()) return;
  const Index per_pathway = std::max<Index>(4, divide_up(std::ssize(causes), shape_.pathways));
  const auto signed_root = [&](double variance) {
    return static_cast<float>(std::sqrt(signal * variance) * (random.uniform() < 0.5 ? -1 : 1));
  };
  for (Index pathway = 0; pathway < shape_.pathways; ++pathway) {
    const auto cause = [&](Index j) { return causes[(pathway * per_pathway + j) % std::ssize(causes)]; };
    // With few causes to a pathway, the non-linear ones have no linear effect that would give them away.
    const Index first_linear = options_.nonlinear > 0 ? 3 : 0;
    for (Index j = first_linear; j < per_pathway && options_.nonlinear < 1; ++j) {
      const double variance = (1 - options_.nonlinear) / static_cast<double>(per_pathway - first_linear);
      effects_.push_back({pathway, Form::linear, cause(j), cause(j), signed_root(variance)});
    }
    if (options_.nonlinear == 0) continue;
    effects_.push_back(
        {pathway, Form::u_shaped, cause(0), cause(0), std::abs(signed_root(options_.nonlinear / 2))});
    effects_.push_back({pathway, Form::interacting, cause(1), cause(2), signed_root(options_.nonlinear / 2)});
  }
}

/// Straight effects of allele counts, diagnoses, scores, or the order of a category's levels.
void Population::plant_lines(Random& random, const Panel& panel, const PanelLaw& law) {
  const auto plant = [&](Index pathway, Index column, double per_deviation) {
    const PanelLaw::Moments moments = law.moments(column - panel.columns.begin);
    const double size = per_deviation * std::sqrt(panel.signal / moments.variance);
    effects_.push_back({pathway, Form::linear, column, column,
                        static_cast<float>(std::clamp(size, -largest_step, largest_step)),
                        static_cast<float>(moments.mean)});
  };
  const Index pathways = shape_.pathways;
  if (panel.kind == Panel::Kind::risk_factors) {
    for (Index j = 0; j < panel.columns.size(); ++j) {
      for (Index pathway = 0; pathway < pathways && risk_factor_weight(j) != 0; ++pathway)
        plant(pathway, panel.columns.begin + j, risk_factor_weight(j) * (0.5 + random.uniform()));
    }
    return;
  }
  std::vector<Index> causes = places_in(panel.columns);
  if (panel.kind != Panel::Kind::polygenic) {
    // Only the commoner diagnoses are causes: no cohort could show the effects of the others.
    Range candidates = panel.columns;
    if (panel.kind == Panel::Kind::diagnoses)
      candidates.end = std::min(candidates.end, candidates.begin + 5 * Index{options_.causal});
    causes = choose_causes(random, candidates);
  }
  const bool harmful = panel.kind == Panel::Kind::diagnoses || panel.kind == Panel::Kind::polygenic;
  const double size = 1 / std::sqrt(divide_up(std::ssize(causes), pathways));
  for (Index j = 0; j < std::ssize(causes); ++j)
    plant(j % pathways, causes[j], harmful || random.uniform() < 0.5 ? size : -size);
}

void Population::plant_outcomes() {
  const Index count = shape_.diseases() + 1;
  loadings_.setZero(shape_.pathways + 1, count);
  log_rate_.resize(count);
  age_slope_.resize(count);
  exit_class_.resize(count);
  for (Index k = 0; k < count; ++k) {
    Random random(seed_, Purpose::simulation, k, of_outcome);
    const bool death = k == shape_.diseases();
    loadings_(k % shape_.pathways, k) = static_cast<float>(0.8 + 0.3 * random.uniform());
    for (int more = 0; more < 2; ++more)
      loadings_(random.below(shape_.pathways), k) += static_cast<float>(0.25 * random.normal());
    loadings_.col(k) *= static_cast<float>(options_.effect);
    if (!death && random.uniform() < options_.one_sex) exit_class_[k] = 1 + static_cast<int>(random.below(2));
    if (exit_class_[k] == 0) loadings_(shape_.pathways, k) = static_cast<float>(0.3 * random.normal());

    double risk =
        death ? 0.08 : options_.rarest * std::pow(options_.commonest / options_.rarest, random.uniform());
    if (!death && !std::isnan(shape_.risks[k])) risk = shape_.risks[k];
    log_rate_[k] = static_cast<float>(std::log(risk / options_.years) - loadings_.col(k).squaredNorm() / 2);
    age_slope_[k] = static_cast<float>(death ? 0.09 : 0.01 + 0.07 * random.uniform());
  }
}

FollowUp Population::empty_follow_up() const {
  FollowUp follow_up;
  follow_up.exit_class = exit_class_;
  follow_up.classes = std::ranges::max(exit_class_) > 0 ? 3 : 1;
  return follow_up;
}

void Population::draw_markers(Random& random, float* features) const {
  const Index markers = shape_.first_panel_column - first_marker;
  const Eigen::ArrayXf common = static_cast<float>(std::sqrt(options_.correlation)) *
                                normals(random, divide_up(markers, correlated_block));
  auto values = as_array(features + first_marker, markers);
  values = static_cast<float>(std::sqrt(1 - options_.correlation)) * normals(random, markers);
  for (Index j = 0; j < markers; ++j) values[j] += common[j / correlated_block];
}

void Population::draw_panels(Random& random, SimulatedPerson& person) const {
  for (const Index one : person.ones) person.values[one] = 0;
  person.ones.clear();
  person.factors = normals(random, options_.factors);
  for (const auto& law : laws_) law->draw(random, person);
}

/// Hazards depend on the values, whether or not anyone measured them.
void Population::hide_values(Random& of_markers, Random& of_panels, SimulatedPerson& person) const {
  constexpr float unknown = std::numeric_limits<float>::quiet_NaN();
  const auto leave_gaps = [&](Random& random, Range columns) {
    for (Index j = columns.begin + correlated_block - 1; j < columns.end; j += correlated_block) {
      if (random.uniform() < options_.missing) person.values[j] = unknown;
    }
  };
  leave_gaps(of_markers, {first_marker, shape_.first_panel_column});
  for (const Panel& panel : shape_.panels) {
    if (panel.kind == Panel::Kind::numbers || panel.kind == Panel::Kind::categorical)
      leave_gaps(of_panels, panel.columns);
  }
  for (const auto& [group, share] : shape_.measured) {
    if (of_panels.uniform() < share) continue;
    for (const Panel& panel : shape_.panels) {
      if (panel.group == group)
        std::fill_n(&person.values[panel.columns.begin], panel.columns.size(), unknown);
    }
  }
}

void Population::draw(Index row, SimulatedPerson& person, FollowUp& follow_up) const {
  Random random(seed_, Purpose::simulation, row, of_person);
  Random of_panels(seed_, Purpose::simulation, row, of_panel_values);
  person.values.resize(shape_.columns.size());
  person.pathways.assign(this->pathways(), 0.0F);
  person.centre =
      Random(seed_, Purpose::simulation, row + 1, of_effects).below(std::ssize(shape_.centre.levels));
  float* features = person.values.data();
  float* pathways = person.pathways.data();
  const auto in_time = [&](double days) {
    return options_.times == SimulationOptions::Times::days ? std::ceil(days) : days;
  };
  const double age = in_time((40 + 30 * random.uniform()) * days_per_year) / days_per_year;
  const float male = random.uniform() < 0.46 ? 1 : 0;
  // Recruitment is spread over the first quarter of the study, which ends on one day for all.
  const double end = in_time(options_.years * (1 - random.uniform() / 4) * days_per_year);
  features[0] = static_cast<float>(age);
  features[1] = male;
  draw_markers(random, features);
  draw_panels(of_panels, person);

  for (const Effect& effect : effects_) {
    // Bounded, or a few people would have all the events.
    const float product = std::clamp(features[effect.feature] * features[effect.partner], -4.0F, 4.0F);
    if (effect.form == Form::linear)
      pathways[effect.pathway] += effect.size * (features[effect.feature] - effect.mean);
    if (effect.form == Form::u_shaped) pathways[effect.pathway] += effect.size * (product - 0.92F) / 1.11F;
    if (effect.form == Form::interacting) pathways[effect.pathway] += effect.size * product;
  }
  pathways[shape_.pathways] = male;

  follow_up.entry.push_back(0);
  follow_up.age.push_back(age);
  follow_up.male.push_back(male);
  if (lives_) {
    draw_life(random, end, log_hazards_of(age, pathways), person.life, follow_up);
  } else {
    draw_outcomes(random, end, log_hazards_of(age, pathways), follow_up);
  }
  follow_up.first_record.push_back(std::ssize(follow_up.records));
  hide_values(random, of_panels, person);
}

Eigen::ArrayXf Population::log_hazards_of(double age, const float* pathways) const {
  Eigen::ArrayXf sums = log_rate_ + age_slope_ * static_cast<float>(age - reference_age);
  for (Index r = 0; r < loadings_.rows(); ++r) sums += pathways[r] * loadings_.row(r).transpose().array();
  return sums;
}

void Population::draw_life(Random& random, double end, Eigen::ArrayXf log_hazards, Life& life,
                           FollowUp& follow_up) const {
  const int own_class = class_of_own_sex(follow_up);
  for (Index k = 0; k < outcomes(); ++k) {
    if (exit_class_[k] != 0 && exit_class_[k] != own_class)
      log_hazards[k] = -std::numeric_limits<float>::infinity();
  }
  lives_.value().draw(random, {log_hazards, age_slope_, -history_years, end / days_per_year}, life);
  end_follow_up(end, life.death, follow_up);
  for (const DatedRecord& diagnosis : life.diagnoses)
    follow_up.records.push_back(record_of_onset(diagnosis.variable, diagnosis.day));
  if (life.death <= end)
    follow_up.records.push_back(record_of_onset(static_cast<int>(outcomes()) - 1, life.death));
}

/// Each onset is where the cumulative hazard, from the start of the person's history, reaches an exponential
/// draw.
void Population::draw_outcomes(Random& random, double end, const Eigen::ArrayXf& log_hazards,
                               FollowUp& follow_up) const {
  const Index death = outcomes() - 1;
  const Eigen::ArrayXf scale = log_hazards.exp() / age_slope_;
  // The cumulative hazard t years after baseline is scale * (exp(slope * t) - start).
  Eigen::ArrayXf start = (-static_cast<float>(history_years) * age_slope_).exp();
  start[death] = 1;
  const Eigen::ArrayXf by_end =
      scale * ((static_cast<float>(end / days_per_year) * age_slope_).exp() - start);
  const Eigen::ArrayXf draws = uniforms(random, outcomes());
  const auto onset = [&](Index k) {
    if (draws[k] > by_end[k]) return infinity;
    const double days =
        days_per_year * std::log(start[k] - std::log1p(-double{draws[k]}) / scale[k]) / age_slope_[k];
    return options_.times == SimulationOptions::Times::days ? std::ceil(days) : days;
  };

  const double dies = std::max(onset(death), 1e-6);
  const double exit = std::min(end, dies);
  const int own_class = class_of_own_sex(follow_up);
  end_follow_up(end, dies, follow_up);
  for (int k = 0; k <= death; ++k) {
    const double time = k == death ? dies : onset(k);
    if (time > exit || (exit_class_[k] != 0 && exit_class_[k] != own_class)) continue;
    follow_up.records.push_back(record_of_onset(k, time));
  }
}

Archive Population::truth() const {
  const std::vector<Column>& features = shape_.columns;
  Archive truth;
  truth.put_matrix("loadings", loadings_);
  truth.put("log_rate", std::vector(log_rate_.begin(), log_rate_.end()));
  truth.put("age_slope", std::vector(age_slope_.begin(), age_slope_.end()));
  std::vector<Index> pathways;
  std::vector<std::string> forms;
  std::vector<std::string> names;
  std::vector<float> sizes;
  std::vector<float> means;
  for (const Effect& effect : effects_) {
    pathways.push_back(effect.pathway);
    forms.emplace_back(
        std::array{"linear", "u_shaped", "interacting"}[static_cast<std::size_t>(effect.form)]);
    names.insert(names.end(), {features[effect.feature].name, features[effect.partner].name});
    sizes.push_back(effect.size);
    means.push_back(effect.mean);
  }
  truth.put("effects/pathway", pathways);
  truth.put("effects/form", forms);
  truth.put("effects/features", names, {std::ssize(effects_), 2});
  truth.put("effects/size", sizes);
  truth.put("effects/mean", means);
  if (lives_) truth.insert("lives", lives_->truth());
  return truth;
}

}  // namespace pansurv
