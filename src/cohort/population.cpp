#include "cohort/population.hpp"

#include <cmath>
#include <numbers>
#include <numeric>

namespace pansurv {
namespace {

constexpr Index first_marker = 2;
constexpr Index correlated_block = 10;
constexpr double reference_age = 60;
/// Diseases before baseline accrue over this long.
constexpr double history_years = 10;

/// What Random's `occasion` is used for here.
enum Draw : std::uint8_t { of_person, of_effects, of_outcome };

/// Uniform on (0, 1), two from every 64 bits.
Eigen::ArrayXf uniforms(Random& random, Index count) {
  Eigen::ArrayXf values(round_up(count, 2));
  for (Index j = 0; j < values.size(); j += 2) {
    const std::uint64_t bits = random.bits();
    values[j] = static_cast<float>(static_cast<std::uint32_t>(bits));
    values[j + 1] = static_cast<float>(static_cast<std::uint32_t>(bits >> 32));
  }
  return ((values.head(count) + 0.5F) * 0x1p-32F).min(1 - 0x1p-24F);
}

Eigen::ArrayXf normals(Random& random, Index count) {
  const Index pairs = round_up(divide_up(count, 2), 16);
  const Eigen::ArrayXf radius = (-2 * uniforms(random, pairs).log()).sqrt();
  const Eigen::ArrayXf angle = 2 * std::numbers::pi_v<float> * uniforms(random, pairs);
  Eigen::ArrayXf values(2 * pairs);
  values << radius * angle.cos(), radius * angle.sin();
  return values.head(count);
}

}  // namespace

Population::Population(const SimulationOptions& options, std::uint64_t seed)
    : options_(options), seed_(seed) {
  plant_effects();
  plant_outcomes();
}

/// Each pathway has variance near 1, of which `nonlinear` comes from one U shape and one interaction.
void Population::plant_effects() {
  Random random(seed_, Purpose::simulation, 0, of_effects);
  std::vector<Index> causes(options_.features - first_marker);
  std::iota(causes.begin(), causes.end(), first_marker);
  random.shuffle(causes);
  causes.resize(std::min<std::size_t>(causes.size(), options_.causal));
  if (causes.empty()) return;
  const Index per_pathway = std::max<Index>(4, divide_up(std::ssize(causes), options_.pathways));
  const auto signed_root = [&](double variance) {
    return static_cast<float>(std::sqrt(variance) * (random.uniform() < 0.5 ? -1 : 1));
  };
  for (Index pathway = 0; pathway < options_.pathways; ++pathway) {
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

void Population::plant_outcomes() {
  const Index count = options_.diseases + 1;
  loadings_.setZero(options_.pathways + 1, count);
  log_rate_.resize(count);
  age_slope_.resize(count);
  exit_class_.resize(count);
  for (Index k = 0; k < count; ++k) {
    Random random(seed_, Purpose::simulation, k, of_outcome);
    const bool death = k == options_.diseases;
    loadings_(k % options_.pathways, k) = static_cast<float>(0.8 + 0.3 * random.uniform());
    for (int more = 0; more < 2; ++more)
      loadings_(random.below(options_.pathways), k) += static_cast<float>(0.25 * random.normal());
    loadings_.col(k) *= static_cast<float>(options_.effect);
    if (!death && random.uniform() < options_.one_sex) exit_class_[k] = 1 + static_cast<int>(random.below(2));
    if (exit_class_[k] == 0) loadings_(options_.pathways, k) = static_cast<float>(0.3 * random.normal());

    const double risk =
        death ? 0.08 : options_.rarest * std::pow(options_.commonest / options_.rarest, random.uniform());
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

void Population::draw_features(Random& random, float* features) const {
  const Index markers = options_.features - first_marker;
  const Eigen::ArrayXf common = static_cast<float>(std::sqrt(options_.correlation)) *
                                normals(random, divide_up(markers, correlated_block));
  auto values = as_array(features + first_marker, markers);
  values = static_cast<float>(std::sqrt(1 - options_.correlation)) * normals(random, markers);
  for (Index j = 0; j < markers; ++j) values[j] += common[j / correlated_block];
}

Index Population::draw(Index person, float* features, float* pathways, FollowUp& follow_up) const {
  Random random(seed_, Purpose::simulation, person, of_person);
  const auto in_time = [&](double days) {
    return options_.times == SimulationOptions::Times::days ? std::ceil(days) : days;
  };
  const double age = in_time((40 + 30 * random.uniform()) * days_per_year) / days_per_year;
  const float male = random.uniform() < 0.46 ? 1 : 0;
  // Recruitment is spread over the first quarter of the study, which ends on one day for all.
  const double end = in_time(options_.years * (1 - random.uniform() / 4) * days_per_year);
  features[0] = static_cast<float>(age);
  features[1] = male;
  draw_features(random, features);

  std::fill_n(pathways, this->pathways(), 0.0F);
  for (const Effect& effect : effects_) {
    // Bounded, or a few people would have all the events.
    const float product = std::clamp(features[effect.feature] * features[effect.partner], -4.0F, 4.0F);
    if (effect.form == Form::linear) pathways[effect.pathway] += effect.size * features[effect.feature];
    if (effect.form == Form::u_shaped) pathways[effect.pathway] += effect.size * (product - 0.92F) / 1.11F;
    if (effect.form == Form::interacting) pathways[effect.pathway] += effect.size * product;
  }
  pathways[options_.pathways] = male;

  follow_up.entry.push_back(0);
  follow_up.age.push_back(age);
  follow_up.male.push_back(male);
  draw_outcomes(random, age, end, pathways, follow_up);
  for (Index j = first_marker + correlated_block - 1; j < options_.features; j += correlated_block) {
    if (random.uniform() < options_.missing) features[j] = std::numeric_limits<float>::quiet_NaN();
  }
  return Random(seed_, Purpose::simulation, person + 1, of_effects).below(centres);
}

/// Each onset is where the cumulative hazard, from the start of the person's history, reaches an exponential
/// draw.
void Population::draw_outcomes(Random& random, double age, double end, const float* pathways,
                               FollowUp& follow_up) const {
  const Index death = outcomes() - 1;
  Eigen::ArrayXf scale = log_rate_ + age_slope_ * static_cast<float>(age - reference_age);
  for (Index r = 0; r < loadings_.rows(); ++r) scale += pathways[r] * loadings_.row(r).transpose().array();
  scale = scale.exp() / age_slope_;
  // The cumulative hazard t years after baseline is scale * (exp(slope * t) - start).
  Eigen::ArrayXf start = (-static_cast<float>(history_years) * age_slope_).exp();
  start[death] = 1;
  const Eigen::ArrayXf by_end =
      scale * ((static_cast<float>(end / days_per_year) * age_slope_).exp() - start);
  const Eigen::ArrayXf lots = uniforms(random, outcomes());
  const auto onset = [&](Index k) {
    if (lots[k] > by_end[k]) return infinity;
    const double days =
        days_per_year * std::log(start[k] - std::log1p(-double{lots[k]}) / scale[k]) / age_slope_[k];
    return options_.times == SimulationOptions::Times::days ? std::ceil(days) : days;
  };

  const double dies = std::max(onset(death), 1e-6);
  const double exit = std::min(end, dies);
  const int own_class = follow_up.male.back() > 0 ? 2 : 1;
  for (int c = 0; c < follow_up.classes; ++c)
    follow_up.exit.push_back(c == 0 || c == own_class ? exit : not_a_number);
  follow_up.death.push_back(dies <= end ? dies : not_a_number);
  for (int k = 0; k <= death; ++k) {
    const double time = k == death ? dies : onset(k);
    if (time > exit || (exit_class_[k] != 0 && exit_class_[k] != own_class)) continue;
    follow_up.records.push_back(time > 0 ? Record{k, Status::event, time}
                                         : Record{k, Status::prevalent, not_a_number});
  }
  follow_up.first_record.push_back(std::ssize(follow_up.records));
}

Archive Population::truth(const std::vector<Column>& features) const {
  Archive truth;
  truth.put_matrix("loadings", loadings_);
  truth.put("log_rate", std::vector(log_rate_.begin(), log_rate_.end()));
  truth.put("age_slope", std::vector(age_slope_.begin(), age_slope_.end()));
  std::vector<Index> pathways;
  std::vector<std::string> forms;
  std::vector<std::string> names;
  std::vector<float> sizes;
  for (const Effect& effect : effects_) {
    pathways.push_back(effect.pathway);
    forms.emplace_back(
        std::array{"linear", "u_shaped", "interacting"}[static_cast<std::size_t>(effect.form)]);
    names.insert(names.end(), {features[effect.feature].name, features[effect.partner].name});
    sizes.push_back(effect.size);
  }
  truth.put("effects/pathway", pathways);
  truth.put("effects/form", forms);
  truth.put("effects/features", names, {std::ssize(effects_), 2});
  truth.put("effects/size", sizes);
  return truth;
}

}  // namespace pansurv
